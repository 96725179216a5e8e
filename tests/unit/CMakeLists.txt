add_subdirectory(child)
add_subdirectory(guard)
add_subdirectory(model)
add_subdirectory(pipeline_file)
add_subdirectory(mcp)
add_subdirectory(schema)
add_subdirectory(telemetry)
add_subdirectory(tools)

troupe_unit_test(money_test SOURCES money_test.c USES common)
troupe_unit_test(protocol_test SOURCES protocol_test.c USES shape_json)
troupe_unit_test(vectors_test SOURCES vectors_test.c USES shape_json)
target_compile_definitions(vectors_test
  PRIVATE VECTORS_PATH="${PROJECT_SOURCE_DIR}/tests/vectors/protocol.jsonl")
