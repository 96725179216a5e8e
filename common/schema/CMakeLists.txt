troupe_library(schema USES base m)
