troupe_library(guard USES pipeline)
