troupe_library(protocol USES base PkgConfig::MSGPACK)
