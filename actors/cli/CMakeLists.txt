troupe_library(cli USES agent batch client recording story telemetry PkgConfig::EDIT m)
troupe_program(troupe SOURCES main.c USES cli)
