troupe_library(store USES broker_types host PkgConfig::SQLITE)

# The PostgreSQL store is a module, because loading libpq and its dependencies would double the time
# that a broker takes to load. The build tree has a prefix's layout, so one relative path finds it.
set(modules ${CMAKE_INSTALL_LIBDIR}/troupe)
add_library(store_postgres MODULE postgres/store_postgres.c)
target_link_libraries(store_postgres PRIVATE store PkgConfig::POSTGRES)
target_link_options(store_postgres PRIVATE LINKER:--exclude-libs=ALL)
set_target_properties(store_postgres PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${modules})
install(TARGETS store_postgres DESTINATION ${modules})
add_dependencies(troupe-broker store_postgres)

file(RELATIVE_PATH modules_from_programs /bin /${modules})
target_compile_definitions(store PRIVATE POSTGRES_MODULE="${modules_from_programs}/store_postgres.so")
