add_subdirectory(builtin)
add_subdirectory(mcp)
add_subdirectory(sandbox)

troupe_library(offers actors SOURCES offers.c USES builtin schema shape_json)
troupe_library(toolbox actors SOURCES command_tool.c toolbox.c USES mcp offers sandbox)
