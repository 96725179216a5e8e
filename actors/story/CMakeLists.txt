troupe_library(story USES pipeline PkgConfig::MD4C)
