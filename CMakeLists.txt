cmake_minimum_required(VERSION 3.22)
project(flatout VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Trains and runs image classifiers as fast as the hardware allows")

option(FLATOUT_TESTS "Build the tests" OFF)
option(FLATOUT_BENCHMARKS "Build the convolution benchmark (needs oneDNN)" OFF)
option(FLATOUT_UNITY "Compile the sources of each folder as one file" ON)
option(FLATOUT_WERROR "Treat warnings in src/ as errors" OFF)
option(FLATOUT_PYTHON "Build the Python package for Python_EXECUTABLE" OFF)
option(FLATOUT_PORTABLE "Leave this machine's CUDA folders out of what is installed" OFF)
set(FLATOUT_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")
set(FLATOUT_CUDA_TOOLKIT "" CACHE STRING "What scripts/cuda-toolkit prints; empty: no CUDA module")
set(FLATOUT_ARROW "" CACHE STRING "What scripts/arrow prints; empty: the system's Arrow, if any")

if(SKBUILD AND NOT FLATOUT_CUDA_TOOLKIT)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/cuda-toolkit COMMAND_ERROR_IS_FATAL ANY
                  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE FLATOUT_CUDA_TOOLKIT)
endif()
if(SKBUILD AND NOT FLATOUT_ARROW)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/arrow COMMAND_ERROR_IS_FATAL ANY
                  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE FLATOUT_ARROW)
endif()

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(src)
include(cmake/install.cmake)
if(FLATOUT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(FLATOUT_BENCHMARKS)
  add_subdirectory(bench)
endif()
