troupe_library(core_ledger USES core_state)
