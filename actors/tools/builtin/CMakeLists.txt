troupe_library(builtin USES pipeline sandbox)
