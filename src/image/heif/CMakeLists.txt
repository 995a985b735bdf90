flatout_module(heif module.cpp)
target_link_libraries(flatout_heif PRIVATE flatout_base PkgConfig::heif)
