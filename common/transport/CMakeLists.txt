troupe_library(transport USES protocol PkgConfig::ZMQ)
