# Each test links one layer of the core and those below it, so it cannot call a higher one.
function(troupe_core_test layer)
  troupe_unit_test(core_${layer}_test SOURCES ${layer}_test.c fixture.c
                   USES core_${layer} memory_journal)
endfunction()

troupe_core_test(flow)
troupe_core_test(ledger)
troupe_core_test(scheduler)
troupe_unit_test(core_retries_test SOURCES retries_test.c USES core_ledger)
