troupe_library(mcp USES model runtime)
