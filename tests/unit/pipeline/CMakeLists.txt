troupe_unit_test(pricing_test SOURCES pricing_test.c USES pipeline)
troupe_unit_test(command_rules_test SOURCES command_rules_test.c USES pipeline)
troupe_unit_test(timing_test SOURCES timing_test.c USES pipeline)
