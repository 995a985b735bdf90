set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The build folder has the installed layout, and so the same run paths. CMake would pad other ones
# with empty entries, which make the loader search the current folder.
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
# Libraries outside the system's folders, as in a conda environment, stay found.
if(NOT FLATOUT_PORTABLE)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()
# The layers also go into modules, which are loaded at run time.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition -fvisibility-inlines-hidden)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The hot loops are vectorised by hand, so -O3 would only lengthen the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let a second checkout reuse the first one's objects. With CCACHE_DEPEND, a miss
  # does not run the preprocessor twice.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1 ${CCACHE})
endif()

if(FLATOUT_SANITIZE)
  add_compile_options(-fsanitize=${FLATOUT_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FLATOUT_SANITIZE})
endif()

function(flatout_warnings target)
  # Options and descriptions are aggregates that callers fill in part, by name.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow
                         -Wno-missing-field-initializers $<$<BOOL:${FLATOUT_WERROR}>:-Werror>)
endfunction()

# flatout_unite(SOURCES) replaces the files in the list SOURCES by one for each folder, which
# includes them. Most of a small file's time goes into the headers that all of them share. CMake's
# own unity files hold full paths, which would keep checkouts from sharing the compiler's cache.
function(flatout_unite list)
  if(NOT FLATOUT_UNITY)
    return()
  endif()
  foreach(source IN LISTS ${list})
    if(source MATCHES "/simd/[^/]*$")  # Highway includes these again for each target
      list(APPEND units ${source})
      continue()
    endif()
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET source PARENT_PATH folder)
    string(REPLACE / _ folder ${folder})
    list(APPEND folders ${folder})
    string(APPEND text_${folder} "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    set(unit ${PROJECT_BINARY_DIR}/unity/${folder}.cpp)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${text_${folder}}")
    set_source_files_properties(${unit} PROPERTIES COMPILE_OPTIONS "-iquote;${PROJECT_SOURCE_DIR};$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>")
    list(APPEND units ${unit})
  endforeach()
  set(${list} ${units} PARENT_SCOPE)
endfunction()

# Fails the build of `target` if a file under `folder` includes from a folder that is not listed.
function(flatout_restrict_includes target folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.h ${folder}/*.cpp ${folder}/*.cu ${folder}/*.cuh)
  set(script ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)
  list(JOIN ARGN , allowed)
  add_custom_command(
    OUTPUT ${target}.includes
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DALLOWED=${allowed} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${target}.includes
    DEPENDS ${files} ${script}
    COMMENT "Checking the includes of ${target}"
    VERBATIM)
  # As a source of the target, the check would hold up its compilation until the layers below link.
  add_custom_target(${target}_includes DEPENDS ${target}.includes)
  add_dependencies(${target} ${target}_includes)
endfunction()

# flatout_layer(NAME USES LAYER... LINKS LIBRARY...) builds every source under the folder NAME as
# flatout_NAME, apart from those of modules. It may include from the layers that it uses, which must
# be declared before it, and from those that they use.
function(flatout_layer name)
  cmake_parse_arguments(layer "" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/${name}/(cuda|ffmpeg|heif|http|mpi|onednn|parquet|tar)/")
  flatout_unite(sources)
  add_library(flatout_${name} STATIC ${sources})
  target_include_directories(flatout_${name}
                             PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  set(visible ${name})
  foreach(used IN LISTS layer_USES)
    get_target_property(below flatout_${used} FLATOUT_VISIBLE)
    list(APPEND visible ${below})
    target_link_libraries(flatout_${name} PUBLIC flatout_${used})
  endforeach()
  list(REMOVE_DUPLICATES visible)
  set_target_properties(flatout_${name} PROPERTIES FLATOUT_VISIBLE "${visible}")
  flatout_restrict_includes(flatout_${name} ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${visible})
  target_link_libraries(flatout_${name} PUBLIC ${layer_LINKS})
  flatout_warnings(flatout_${name})
  # Instrumented code is slow to optimise, and the tests spend their time in few layers.
  if(FLATOUT_SANITIZE STREQUAL "address,undefined" AND NOT name MATCHES "^(base|image|backend|selftest)$")
    target_compile_options(flatout_${name} PRIVATE -O0)
  endif()
  set_property(GLOBAL APPEND PROPERTY FLATOUT_OBJECTS $<TARGET_OBJECTS:flatout_${name}>)
endfunction()

# The command line and the Python package, in src/FOLDER. Like any user's program, they see only
# include/flatout.
function(flatout_client target folder)
  target_link_libraries(${target} PRIVATE flatout_library fmt::fmt)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  flatout_restrict_includes(${target} ${PROJECT_SOURCE_DIR}/src/${folder} ${folder})
  target_compile_definitions(${target} PRIVATE FLATOUT_VERSION="${PROJECT_VERSION}")
  flatout_warnings(${target})
endfunction()

# flatout_module(NAME SOURCE...) builds lib/flatout/libflatout_NAME.so. What needs a library that
# many machines lack is such a module, so that the program starts without it.
add_custom_target(modules)
function(flatout_module name)
  add_library(flatout_${name} MODULE ${ARGN})
  set_target_properties(flatout_${name} PROPERTIES INSTALL_RPATH $ORIGIN
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/flatout)
  target_link_options(flatout_${name} PRIVATE LINKER:--exclude-libs,ALL)
  if(NOT FLATOUT_SANITIZE)  # whose run time Clang links into the program alone
    target_link_options(flatout_${name} PRIVATE LINKER:--no-undefined)
  endif()
  flatout_warnings(flatout_${name})
  add_dependencies(modules flatout_${name})
  install(TARGETS flatout_${name} LIBRARY DESTINATION lib/flatout)
endfunction()
