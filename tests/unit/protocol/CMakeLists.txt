troupe_unit_test(protocol_test SOURCES protocol_test.c USES protocol)
troupe_unit_test(vectors_test SOURCES vectors_test.c USES protocol)
target_compile_definitions(vectors_test
  PRIVATE VECTORS_PATH="${PROJECT_SOURCE_DIR}/tests/vectors/protocol.jsonl")
