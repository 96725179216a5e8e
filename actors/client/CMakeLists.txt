troupe_library(client USES connection loader media tools)
