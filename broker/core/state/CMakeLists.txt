troupe_library(core_state USES broker_types pipeline)
