troupe_library(isolation USES builtin)
