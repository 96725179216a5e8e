troupe_library(builtin actors
  SOURCES builtin.c edit.c files.c find.c lines.c read.c shell.c versions.c write.c
  USES sandbox PkgConfig::JANSSON)
