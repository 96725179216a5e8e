add_executable(bench-server bench_server.c)
target_link_libraries(bench-server PRIVATE base)

add_executable(bare-loop bare_loop.c)
target_link_libraries(bare-loop PRIVATE base PkgConfig::CURL PkgConfig::JANSSON)

troupe_unit_test(bench_server_test SOURCES bench_server_test.c USES base PkgConfig::CURL)
add_dependencies(bench_server_test bench-server)
target_compile_definitions(bench_server_test PRIVATE SERVER="$<TARGET_FILE:bench-server>")

add_executable(tool-cost tool_cost.c)
target_link_libraries(tool-cost PRIVATE builtin)
add_dependencies(tool-cost troupe-guardian troupe-sandbox)
target_compile_definitions(tool-cost PRIVATE GUARDIAN="$<TARGET_FILE:troupe-guardian>")

add_executable(table-cost table_cost.c)
target_link_libraries(table-cost PRIVATE batch)

add_executable(feature-client features/client.c)
target_link_libraries(feature-client PRIVATE libtroupe PkgConfig::JANSSON)
add_executable(library-runs library_runs.c)
target_link_libraries(library-runs PRIVATE libtroupe)
