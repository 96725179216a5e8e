troupe_library(notify USES runtime sandbox)
