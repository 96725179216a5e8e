add_subdirectory(child)
add_subdirectory(model)
add_subdirectory(pipeline_file)
add_subdirectory(mcp)
add_subdirectory(schema)
add_subdirectory(tools)

troupe_unit_test(money_test SOURCES money_test.c USES common)
troupe_unit_test(protocol_test SOURCES protocol_test.c USES shape_json)
