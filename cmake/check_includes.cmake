# Usage: cmake -DFOLDER=PATH -DALLOWED=NAME,NAME -P check_includes.cmake
# Fails if a file under FOLDER includes from a folder of src/ that is not allowed.
cmake_minimum_required(VERSION 3.22)
string(REPLACE , ";" allowed "${ALLOWED}")
file(GLOB_RECURSE files ${FOLDER}/*.h ${FOLDER}/*.cpp ${FOLDER}/*.cu ${FOLDER}/*.cuh)
foreach(file IN LISTS files)
  file(STRINGS ${file} lines REGEX "^#include \"")
  foreach(line IN LISTS lines)
    string(REGEX MATCH "\"(([^/\"]*)[^\"]*)\"" quoted "${line}")
    if(NOT CMAKE_MATCH_2 STREQUAL "flatout" AND NOT CMAKE_MATCH_2 IN_LIST allowed)
      message(SEND_ERROR "${file} includes ${CMAKE_MATCH_1}, but may include only from ${ALLOWED}. "
                         "Move what it needs to one of those; src/CMakeLists.txt has the order.")
    endif()
  endforeach()
endforeach()
