# One library per layer; a layer may use only those it names here.
flatout_layer(base fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
flatout_layer(image flatout_base PkgConfig::hwy JPEG::JPEG PNG::PNG TIFF::TIFF GIF::GIF
              PkgConfig::webp)
flatout_layer(data flatout_image ZLIB::ZLIB PkgConfig::xxhash)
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
  flatout_module(mpi base/mpi/job.cpp base/mpi/transfers.cpp base/mpi/roll_call.cpp)
  target_link_libraries(flatout_mpi PRIVATE flatout_base MPI::MPI_CXX)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(flatout ${cli_sources})
target_link_libraries(flatout PRIVATE flatout_api CLI11::CLI11)
target_compile_definitions(flatout PRIVATE FLATOUT_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and the parser and JSON templates are slow to optimise.
target_compile_options(flatout PRIVATE -O0)
flatout_warnings(flatout)
