troupe_library(child USES protocol)
troupe_program(troupe-guardian SOURCES guardian_main.c USES child)
