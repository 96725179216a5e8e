troupe_library(apply USES isolation)
