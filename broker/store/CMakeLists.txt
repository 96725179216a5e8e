troupe_library(store USES broker_types PkgConfig::POSTGRES PkgConfig::SQLITE)
