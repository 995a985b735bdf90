# FLATOUT_CUDA_TOOLKIT is what scripts/cuda-toolkit prints: nvcc, then the folders to search.
# nvcc is called directly, as CMake's own support does not know a toolkit in several pieces.
set(folders ${FLATOUT_CUDA_TOOLKIT})
list(POP_FRONT folders nvcc)
list(TRANSFORM folders REPLACE "^([^/])" "${PROJECT_SOURCE_DIR}/\\1")  # they become run paths
list(TRANSFORM folders APPEND /include OUTPUT_VARIABLE include_folders)
list(TRANSFORM folders APPEND /lib OUTPUT_VARIABLE library_folders)
list(TRANSFORM folders APPEND /lib64 OUTPUT_VARIABLE more_folders)
list(APPEND library_folders ${more_folders})
find_library(cudart cudart_static HINTS ${library_folders} REQUIRED NO_CACHE)

# All the host code but the loading of libraries, which tests replace.
file(GLOB host_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER host_sources EXCLUDE REGEX /library.cpp$)
add_library(cuda_host OBJECT ${host_sources})
target_include_directories(cuda_host SYSTEM PUBLIC ${include_folders})
target_link_libraries(cuda_host PUBLIC flatout_ops)
flatout_warnings(cuda_host)
set_target_properties(cuda_host PROPERTIES FLATOUT_LIBRARY_FOLDERS "${library_folders}")
# A sanitised build runs the kernels only on the tests' emulator.
if(FLATOUT_SANITIZE)
  return()
endif()

# Code for x.0 also runs on x.6 and x.9, and the newest PTX on cards to come.
execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known)
foreach(card 60 70 75 80 90 100 120)
  if(known MATCHES "sm_${card}\n")
    list(APPEND cards -gencode=arch=compute_${card},code=sm_${card})
    set(newest ${card})
  endif()
endforeach()
set(flags -std=c++20 -O2 -DNDEBUG --expt-relaxed-constexpr -ccbin ${CMAKE_CXX_COMPILER}
          -Xcompiler=-fPIC -Xfatbin=-compress-all -Wno-deprecated-gpu-targets ${cards}
          -gencode=arch=compute_${newest},code=compute_${newest}
          -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include)
if(FLATOUT_WERROR)
  list(APPEND flags -Xptxas=--warn-on-spills,--warning-as-error --Werror=all-warnings)
endif()
foreach(folder IN LISTS include_folders)
  list(APPEND flags -isystem ${folder})
endforeach()

file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cu)
foreach(source IN LISTS kernel_sources)
  get_filename_component(name ${source} NAME)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  # ccache does not know nvcc's options for dependencies, so they come from a call of their own.
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${nvcc} -std=c++20 -ccbin ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR}/src
            -I${PROJECT_SOURCE_DIR}/include -Wno-deprecated-gpu-targets -MM -MT ${object} -MF ${object}.d ${source}
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${nvcc} ${flags} -c ${source} -o ${object}
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMENT "Building CUDA kernels ${name}"
    VERBATIM)
  list(APPEND kernel_objects ${object})
endforeach()

flatout_module(cuda library.cpp ${kernel_objects})
target_link_libraries(flatout_cuda PRIVATE cuda_host ${cudart} rt)
if(SKBUILD)  # where the `cuda` extra puts NVIDIA's libraries
  set(installed_folders cu13 cudnn nccl)
  list(TRANSFORM installed_folders REPLACE .+ "$ORIGIN/../../../nvidia/\\0/lib")
endif()
if(NOT FLATOUT_PORTABLE)
  list(APPEND installed_folders ${library_folders})
endif()
list(APPEND installed_folders /usr/local/cuda/lib64)
set_property(TARGET flatout_cuda APPEND PROPERTY INSTALL_RPATH ${installed_folders})
