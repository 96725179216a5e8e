troupe_library(core_scheduler USES core_state)
