# The CUDA module again, with its real host code and kernel sources, on doubles of NVIDIA's libraries.
find_package(Boost REQUIRED COMPONENTS context)
file(GLOB doubles CONFIGURE_DEPENDS doubles/*.cpp)
flatout_unite(doubles)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backend/cuda/kernels/*.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX
                            COMPILE_OPTIONS "-include;cuda/doubles/emulator.h;-O1")
add_library(emulated_cuda MODULE ${doubles} ${kernels})
target_include_directories(emulated_cuda PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(emulated_cuda PRIVATE cuda_host flatout_image Boost::context)
target_link_options(emulated_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
get_target_property(library_folders cuda_host FLATOUT_LIBRARY_FOLDERS)
set(modules ${PROJECT_BINARY_DIR}/emulated)
set_target_properties(emulated_cuda PROPERTIES OUTPUT_NAME flatout_cuda
                      LIBRARY_OUTPUT_DIRECTORY ${modules} INSTALL_RPATH "${library_folders}")

add_executable(cuda_tests backend_test.cpp counts_test.cpp feeding_test.cpp keep_libraries.cpp planning_test.cpp)
target_link_libraries(cuda_tests PRIVATE test_support flatout_train JPEG::JPEG)
target_compile_options(cuda_tests PRIVATE -O0)
list(TRANSFORM library_folders APPEND /stubs OUTPUT_VARIABLE stub_folders)
find_library(stub_driver cuda PATHS ${stub_folders} NO_DEFAULT_PATH NO_CACHE)
set_source_files_properties(counts_test.cpp PROPERTIES COMPILE_DEFINITIONS FLATOUT_STUB_DRIVER="${stub_driver}")
add_dependencies(cuda_tests emulated_cuda)
add_dependencies(test_programs cuda_tests)
# The sanitizer's dlopen ignores the run path of the library that calls it.
list(JOIN library_folders : search_path)
set(environment FLATOUT_MODULES=${modules} LD_LIBRARY_PATH=${search_path}
                LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp)
# In shards, as the emulator keeps to one core.
foreach(shard 0 1 2)
  add_test(NAME cuda_${shard} COMMAND cuda_tests --gtest_brief=1 --gtest_filter=-*Planning*)
  set_tests_properties(cuda_${shard} PROPERTIES COST 90
                       ENVIRONMENT "${environment};GTEST_TOTAL_SHARDS=3;GTEST_SHARD_INDEX=${shard}")
endforeach()
if(NOT FLATOUT_SANITIZE)
  add_test(NAME cudnn_planning COMMAND cuda_tests --gtest_brief=1 --gtest_filter=*Planning*)
  set_tests_properties(cudnn_planning PROPERTIES ENVIRONMENT "${environment}" COST 100)
endif()
