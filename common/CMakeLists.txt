troupe_library(common common
  SOURCES arena.c clock.c error.c money.c text.c
          protocol/shape.c protocol/shape_pack.c protocol/shape_unpack.c protocol/types.c
  USES PkgConfig::GLIB PkgConfig::MSGPACK)

add_subdirectory(pipeline_file)
