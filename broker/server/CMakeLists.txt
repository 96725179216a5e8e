troupe_library(server USES core host store transport)
troupe_program(troupe-broker SOURCES main.c USES server)
