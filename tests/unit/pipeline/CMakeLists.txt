troupe_unit_test(pricing_test SOURCES pricing_test.c USES pipeline)
