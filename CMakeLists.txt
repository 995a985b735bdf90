cmake_minimum_required(VERSION 3.22)
project(flatout VERSION 0.1.0 LANGUAGES CXX)

option(FLATOUT_TESTS "Build the tests" OFF)
option(FLATOUT_BENCHMARKS "Build the convolution benchmark (needs oneDNN)" OFF)
option(FLATOUT_WERROR "Treat warnings in src/ as errors" OFF)
set(FLATOUT_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(src)
if(FLATOUT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(FLATOUT_BENCHMARKS)
  add_subdirectory(bench)
endif()
