add_subdirectory(flow)
add_subdirectory(handlers)
add_subdirectory(ledger)
add_subdirectory(scheduler)
add_subdirectory(state)

troupe_library(core USES core_handlers)
