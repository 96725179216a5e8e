troupe_library(media USES pipeline PkgConfig::ZLIB)
