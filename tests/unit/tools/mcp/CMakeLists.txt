troupe_unit_test(mcp_test SOURCES mcp_test.c USES mcp)

# For tests/e2e/test_mcp*.py.
add_executable(mcp-driver driver.c)
target_link_libraries(mcp-driver PRIVATE mcp)
