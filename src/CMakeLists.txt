# One library per layer; a layer may use only those it names here.
flatout_layer(base fmt::fmt Iconv::Iconv Threads::Threads ${CMAKE_DL_LIBS})
flatout_layer(image flatout_base PkgConfig::hwy JPEG::JPEG PNG::PNG TIFF::TIFF GIF::GIF
              PkgConfig::webp ZLIB::ZLIB)
flatout_layer(data flatout_image ZLIB::ZLIB PkgConfig::xxhash PkgConfig::deflate
              nlohmann_json::nlohmann_json)
flatout_layer(store flatout_base nlohmann_json::nlohmann_json CURL::libcurl PkgConfig::zip
              PkgConfig::nettle)
flatout_layer(graph flatout_base)
flatout_layer(ops flatout_graph)
flatout_layer(passes flatout_ops)
flatout_layer(backend flatout_ops PkgConfig::hwy)
flatout_layer(runtime flatout_passes flatout_backend)
flatout_layer(models flatout_ops flatout_store flatout_image PkgConfig::toml onnx_messages)
flatout_layer(report flatout_data)
include(report/page/embed.cmake)
flatout_layer(selftest flatout_backend)
flatout_layer(train flatout_models flatout_runtime flatout_selftest flatout_data flatout_report PkgConfig::toml)
flatout_layer(profile flatout_train)
flatout_layer(deploy flatout_train)
flatout_layer(api flatout_profile flatout_deploy)

get_property(objects GLOBAL PROPERTY FLATOUT_OBJECTS)
add_library(flatout_library SHARED ${objects})
set_target_properties(flatout_library PROPERTIES OUTPUT_NAME flatout EXPORT_NAME flatout
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT SKBUILD)  # a wheel cannot hold links
  set_target_properties(flatout_library PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
target_link_libraries(flatout_library PRIVATE flatout_api)
target_link_options(flatout_library PRIVATE LINKER:-Bsymbolic-functions)
target_include_directories(flatout_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(flatout_library INTERFACE cxx_std_20)

# Found by hand: the package's own CMake file also demands OpenCL's headers.
find_library(DNNL_LIBRARY dnnl)
find_package(OpenMP)
if(DNNL_LIBRARY AND OpenMP_FOUND)
  flatout_module(onednn backend/onednn/convolutions.cpp)
  target_link_libraries(flatout_onednn PRIVATE flatout_ops ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
endif()

if(FLATOUT_CUDA_TOOLKIT)
  add_subdirectory(backend/cuda)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  flatout_module(mpi base/mpi/mpi_transport.cpp base/mpi/transfers.cpp base/mpi/roll_call.cpp)
  target_link_libraries(flatout_mpi PRIVATE flatout_base MPI::MPI_CXX)
endif()

add_subdirectory(image/heif)
add_subdirectory(parquet)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(flatout ${cli_sources})
flatout_client(flatout)
target_link_libraries(flatout PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing here is hot, and the parser and JSON templates are slow to optimise.
target_compile_options(flatout PRIVATE -O0)

if(FLATOUT_PYTHON)
  add_subdirectory(python)
endif()
