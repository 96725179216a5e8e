troupe_library(builtin USES sandbox)
