troupe_library(mcp actors
  SOURCES catalog.c headers.c mcp.c parameters.c render.c rpc.c session.c transport.c
          transport_http.c transport_stdio.c
  USES child model)
