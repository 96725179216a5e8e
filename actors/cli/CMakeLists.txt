troupe_library(cli USES agent client telemetry PkgConfig::EDIT)
troupe_program(troupe SOURCES main.c USES cli)
