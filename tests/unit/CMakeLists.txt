add_subdirectory(child)
add_subdirectory(model)
add_subdirectory(pipeline_file)
add_subdirectory(mcp)
add_subdirectory(schema)
add_subdirectory(tools)

troupe_unit_test(test_money SOURCES test_money.c USES common)
troupe_unit_test(test_protocol SOURCES test_protocol.c USES shape_json)
