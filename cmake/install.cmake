# What `cmake --install` and the packages hold. Modules lie in lib/flatout beside the library, which
# is where it looks for them.

install(TARGETS flatout RUNTIME DESTINATION bin)
if(SKBUILD)
  install(TARGETS flatout_library LIBRARY DESTINATION lib)
  install(FILES scripts/completion.bash RENAME flatout
          DESTINATION ${SKBUILD_DATA_DIR}/share/bash-completion/completions)
  return()
endif()

include(CMakePackageConfigHelpers)
install(TARGETS flatout_library EXPORT flatout LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/flatout DESTINATION include)
install(EXPORT flatout NAMESPACE flatout:: FILE flatout-config.cmake DESTINATION lib/cmake/flatout)
write_basic_package_version_file(flatout-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/flatout-config-version.cmake DESTINATION lib/cmake/flatout)
install(FILES scripts/completion.bash RENAME flatout DESTINATION share/bash-completion/completions)
install(FILES README.md LICENSE DESTINATION share/doc/flatout)
install(DIRECTORY docs examples DESTINATION share/doc/flatout)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The flatout project")
set(CPACK_PACKAGE_DESCRIPTION "The command line, and the C++ library with its headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
include(CPack)
