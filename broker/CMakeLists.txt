# This folder's headers are what the core, the store and the server share.
troupe_library(broker_types USES protocol)

add_subdirectory(core)
add_subdirectory(server)
add_subdirectory(store)
