add_library(loopback STATIC loopback.c)
target_link_libraries(loopback PUBLIC base test_headers PkgConfig::CMOCKA)

troupe_unit_test(http_test SOURCES http_test.c USES loopback net)
troupe_unit_test(read_pacing_test SOURCES read_pacing_test.c USES net)
troupe_unit_test(sse_test SOURCES sse_test.c USES net)
