find_library(CSV_LIBRARY csv REQUIRED)
troupe_library(table USES base PkgConfig::JANSSON ${CSV_LIBRARY})
