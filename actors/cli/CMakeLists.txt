troupe_library(cli USES agent batch client telemetry PkgConfig::EDIT m)
troupe_program(troupe SOURCES main.c USES cli)
