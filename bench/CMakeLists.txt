add_executable(conv_bench conv_bench.cpp onednn_conv.cpp)
target_link_libraries(conv_bench PRIVATE flatout_runtime ${DNNL_LIBRARY})
flatout_warnings(conv_bench)

add_library(slow_storage MODULE slow_storage.cpp)
target_link_libraries(slow_storage PRIVATE ${CMAKE_DL_LIBS})
flatout_warnings(slow_storage)

add_executable(scaling scaling.cpp)
target_link_libraries(scaling PRIVATE flatout_profile)
flatout_warnings(scaling)
