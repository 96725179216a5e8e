add_subdirectory(guard)

troupe_library(agent USES guard model runtime tools)
