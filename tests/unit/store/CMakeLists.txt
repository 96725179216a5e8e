troupe_unit_test(store_contract_test SOURCES contract_test.c USES store PkgConfig::POSTGRES)
target_compile_definitions(store_contract_test PRIVATE PROGRAMS="${PROJECT_BINARY_DIR}/bin")
