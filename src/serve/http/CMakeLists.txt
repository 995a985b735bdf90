find_package(httplib QUIET)  # conda's is a header with a CMake file
pkg_check_modules(httplib_library IMPORTED_TARGET cpp-httplib>=0.11)
if(httplib_library_FOUND OR httplib_FOUND)
  flatout_module(http module.cpp)
  target_link_libraries(flatout_http PRIVATE flatout_base
                        $<IF:$<BOOL:${httplib_library_FOUND}>,PkgConfig::httplib_library,httplib::httplib>)
  # The header's own thread pool calls OpenSSL, which its file for pkg-config leaves out.
  if(httplib_library_CFLAGS MATCHES OPENSSL_SUPPORT)
    find_package(OpenSSL REQUIRED)
    target_link_libraries(flatout_http PRIVATE OpenSSL::Crypto)
  endif()
endif()
