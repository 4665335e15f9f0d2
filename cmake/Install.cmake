# `cmake --install`: the shared libraries with their headers, a CMake package, pkg-config files, and the command.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tercel)
install(TARGETS tercel_shared EXPORT Tercel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tercel TYPE INCLUDE)
install(EXPORT Tercel NAMESPACE tercel:: FILE TercelConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(TercelConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TercelConfigVersion.cmake DESTINATION ${package_folder})

# Its paths are relative to itself, since the prefix may be chosen as late as the installation.
file(RELATIVE_PATH headers_from_pc_file ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tercel.pc.in tercel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tercel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TERCEL_TOOLS)
  install(TARGETS tercel_tools_shared EXPORT Tercel)
  configure_file(cmake/tercel-tools.pc.in tercel-tools.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/tercel-tools.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
if(TERCEL_CLI)
  install(TARGETS tercel_cli)
endif()
if(SKBUILD)
  install(TARGETS tercel_python DESTINATION tercel COMPONENT wheel EXCLUDE_FROM_ALL)
  install(TARGETS tercel_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
