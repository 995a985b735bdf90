# Found by hand: the package's own CMake file also demands OpenCL's headers.
find_library(DNNL_LIBRARY dnnl REQUIRED)

add_executable(conv_bench conv_bench.cpp onednn_conv.cpp)
target_link_libraries(conv_bench PRIVATE flatout_runtime ${DNNL_LIBRARY})
flatout_warnings(conv_bench)
