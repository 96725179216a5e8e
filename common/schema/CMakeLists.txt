troupe_library(schema common
  SOURCES alternatives.c check.c compile.c keywords.c pattern.c value.c walk.c
  USES common PkgConfig::JANSSON m)
