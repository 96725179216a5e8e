troupe_library(model USES net schema)
