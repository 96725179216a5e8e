troupe_unit_test(store_contract_test SOURCES contract_test.c USES store)
