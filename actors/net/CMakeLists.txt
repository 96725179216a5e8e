troupe_library(net USES protocol PkgConfig::CURL)
