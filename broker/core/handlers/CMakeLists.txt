troupe_library(core_handlers USES core_flow schema)
