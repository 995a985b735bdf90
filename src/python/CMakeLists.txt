find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_DIR)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS native.cpp)
flatout_client(_native python)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/flatout)
if(SKBUILD)
  install(TARGETS _native DESTINATION .)
  return()
endif()

# So that the package can be imported from the build folder's python/.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/flatout)
file(GLOB package_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/flatout/*.py)
foreach(file IN LISTS package_files)
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${PROJECT_BINARY_DIR}/python/flatout/${name} SYMBOLIC)
endforeach()
foreach(folder bin lib)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${folder} ${PROJECT_BINARY_DIR}/python/flatout/${folder} SYMBOLIC)
endforeach()
