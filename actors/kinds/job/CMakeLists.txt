troupe_library(job USES runtime sandbox)
