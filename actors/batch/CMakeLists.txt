troupe_library(batch USES client table)
