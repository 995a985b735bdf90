find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC flatout_base GTest::gmock GTest::gtest_main rapidcheck)

# flatout_tests(NAME LIBRARY...) builds every source in the folder NAME as the program NAME_tests.
function(flatout_tests name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE test_support ${ARGN})
  # Test bodies are slow to optimise and quick to run.
  target_compile_options(${name}_tests PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
                       "FLATOUT_SOURCE_DIR=${PROJECT_SOURCE_DIR};RC_PARAMS=seed=1 max_success=50")
endfunction()

flatout_tests(base)
flatout_tests(store flatout_store)
add_executable(weights_probe tools/weights_probe.cpp)
target_link_libraries(weights_probe PRIVATE flatout_store)
flatout_tests(engine flatout_runtime)
flatout_tests(models flatout_api)

add_executable(step_probe tools/step_probe.cpp)
target_link_libraries(step_probe PRIVATE flatout_train)
target_compile_options(step_probe PRIVATE -O0)
flatout_tests(image flatout_image)
flatout_tests(data flatout_data)
flatout_tests(report flatout_report)
add_executable(report_probe tools/report_probe.cpp)
target_link_libraries(report_probe PRIVATE flatout_report nlohmann_json::nlohmann_json)
target_compile_options(report_probe PRIVATE -O0)
add_subdirectory(fuzz)
add_executable(loader_probe tools/loader_probe.cpp)
target_link_libraries(loader_probe PRIVATE flatout_data)
