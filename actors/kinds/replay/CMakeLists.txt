troupe_library(replay USES agent)
