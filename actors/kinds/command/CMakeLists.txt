troupe_library(command USES runtime tools)
