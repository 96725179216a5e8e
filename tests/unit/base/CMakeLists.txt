troupe_unit_test(json_test SOURCES json_test.c USES base)
troupe_unit_test(money_test SOURCES money_test.c USES base)
