add_subdirectory(builtin)
add_subdirectory(mcp)
add_subdirectory(sandbox)
