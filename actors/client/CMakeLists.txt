troupe_library(client USES connection loader tools)
