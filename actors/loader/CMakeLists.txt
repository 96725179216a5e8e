troupe_library(loader USES model pipeline schema PkgConfig::YAML)
