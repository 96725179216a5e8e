troupe_library(protocol USES base msgpack)
