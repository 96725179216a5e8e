troupe_library(host USES base)
