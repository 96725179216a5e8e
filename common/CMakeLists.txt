troupe_library(common common
  SOURCES arena.c builtin_tools.c clock.c duration.c error.c gate.c home.c id.c json.c money.c pipeline.c process.c reveal.c settings.c text.c
          protocol/message.c protocol/record.c protocol/shape.c protocol/shape_pack.c
          protocol/shape_unpack.c protocol/types.c
  USES PkgConfig::GLIB PkgConfig::JANSSON PkgConfig::MSGPACK)

troupe_library(shape_json common SOURCES protocol/shape_json.c USES common)

add_subdirectory(pipeline_file)
add_subdirectory(schema)
add_subdirectory(transport)
