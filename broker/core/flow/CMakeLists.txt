troupe_library(core_flow USES core_ledger core_scheduler)
