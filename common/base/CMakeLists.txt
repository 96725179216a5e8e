troupe_library(base USES PkgConfig::GLIB PkgConfig::JANSSON PkgConfig::NETTLE)
