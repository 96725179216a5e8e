troupe_library(recording USES agent client)
