troupe_library(connection USES host transport)
