# Apart from `common`, so that the broker's core cannot reach a socket.
troupe_library(transport common
  SOURCES address.c auth.c context.c curve.c poll.c socket.c
  USES common PkgConfig::ZMQ)
