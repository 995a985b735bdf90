# One library per layer, from the bottom up. The build fails if a layer includes from one that it
# does not use, directly or through another.
flatout_layer(base LINKS fmt::fmt Iconv::Iconv Threads::Threads ${CMAKE_DL_LIBS})
flatout_layer(comm USES base)
flatout_layer(formats USES base
              LINKS nlohmann_json::nlohmann_json PkgConfig::zip PkgConfig::toml PkgConfig::xxhash)
flatout_layer(hub USES formats LINKS CURL::libcurl PkgConfig::nettle)
flatout_layer(image USES base
              LINKS PkgConfig::hwy JPEG::JPEG PNG::PNG TIFF::TIFF GIF::GIF PkgConfig::webp ZLIB::ZLIB)
flatout_layer(data USES comm image
              LINKS PkgConfig::xxhash PkgConfig::deflate nlohmann_json::nlohmann_json)
flatout_layer(report USES data LINKS PkgConfig::nettle)
include(report/page/embed.cmake)

flatout_layer(graph USES base)
flatout_layer(ops USES comm graph)
flatout_layer(passes USES ops)
flatout_layer(backend USES image ops)
flatout_layer(runtime USES backend passes)
flatout_layer(selftest USES backend)

flatout_layer(nn USES formats image ops)
flatout_layer(models USES nn)
flatout_layer(onnx USES models LINKS onnx_messages)
flatout_layer(model_io USES hub onnx)
flatout_layer(options USES model_io passes)
flatout_layer(tasks USES options report)
flatout_layer(engine USES runtime selftest tasks)
flatout_layer(run USES engine)
flatout_layer(features USES engine LINKS lbfgs_solver)

flatout_layer(predict USES run)
flatout_layer(quantize USES engine)
flatout_layer(train USES features run)
flatout_layer(recipe USES train)
flatout_layer(profile USES recipe)
flatout_layer(inspect USES predict profile)
flatout_layer(serve USES predict)
target_compile_definitions(flatout_serve PRIVATE FLATOUT_VERSION="${PROJECT_VERSION}")
flatout_layer(api USES inspect quantize serve)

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
  flatout_module(mpi comm/mpi/mpi_transport.cpp comm/mpi/transfers.cpp comm/mpi/progress_poll.cpp)
  target_link_libraries(flatout_mpi PRIVATE flatout_comm MPI::MPI_CXX)
endif()

add_subdirectory(serve/http)
add_subdirectory(image/ffmpeg)
add_subdirectory(image/heif)
add_subdirectory(data/parquet)
flatout_module(tar data/tar/module.cpp)
target_link_libraries(flatout_tar PRIVATE flatout_base PkgConfig::archive)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
flatout_unite(cli_sources)
add_executable(flatout ${cli_sources})
flatout_client(flatout cli)
target_link_libraries(flatout PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing here is hot, and the parser and JSON templates are slow to optimise.
target_compile_options(flatout PRIVATE -O0)

if(FLATOUT_PYTHON)
  add_subdirectory(python)
endif()
