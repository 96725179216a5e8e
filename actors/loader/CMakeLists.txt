troupe_library(loader USES pipeline schema PkgConfig::YAML)
