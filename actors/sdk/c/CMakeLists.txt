include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

troupe_folder_sources(sources)
add_library(libtroupe SHARED ${sources})
troupe_folder_view(libtroupe PRIVATE)
target_link_libraries(libtroupe PRIVATE agent client)
target_include_directories(libtroupe INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(libtroupe PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--gc-sections)

# The library finds the programs by this relative path, so the build tree has a prefix's layout.
file(RELATIVE_PATH programs_from_library /${CMAKE_INSTALL_LIBDIR} /bin)
target_compile_definitions(libtroupe PRIVATE PROGRAMS_FROM_LIBRARY="${programs_from_library}")
set_target_properties(libtroupe PROPERTIES
  OUTPUT_NAME troupe EXPORT_NAME troupe VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  PUBLIC_HEADER troupe.h)

file(RELATIVE_PATH prefix_from_pkgconfig /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
string(REGEX REPLACE "/$" "" prefix_from_pkgconfig ${prefix_from_pkgconfig})
# With the run path, a program works under a prefix that the dynamic linker does not search.
set(further_link_flags "-Wl,-rpath,\${libdir}")
if(TROUPE_SANITIZE)
  string(APPEND further_link_flags " -fsanitize=address,undefined")
  target_link_options(libtroupe INTERFACE -fsanitize=address,undefined)
endif()
configure_file(troupe.pc.in troupe.pc @ONLY)
write_basic_package_version_file(troupe-config-version.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS libtroupe EXPORT troupe LIBRARY PUBLIC_HEADER)
install(EXPORT troupe NAMESPACE troupe:: FILE troupe-targets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/troupe)
install(FILES troupe-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/troupe-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/troupe)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/troupe.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The tests build these as a user would. This target gives the linter their flags.
file(GLOB users ${PROJECT_SOURCE_DIR}/examples/c/*.c ${PROJECT_SOURCE_DIR}/tests/e2e/c_sdk/*.c)
add_library(libtroupe_users OBJECT EXCLUDE_FROM_ALL ${users})
target_link_libraries(libtroupe_users PRIVATE libtroupe)
