troupe_library(pipeline USES protocol schema)
