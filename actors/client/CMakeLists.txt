troupe_library(client USES connection isolation loader media tools)
