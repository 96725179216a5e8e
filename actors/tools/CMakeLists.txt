add_subdirectory(builtin)
add_subdirectory(mcp)
add_subdirectory(sandbox)

troupe_library(tools USES builtin mcp pipeline schema)
