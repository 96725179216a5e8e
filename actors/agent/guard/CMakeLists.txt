troupe_library(guard actors
  SOURCES loop_guard.c output.c shell_category.c signature.c
  USES common PkgConfig::JANSSON)
