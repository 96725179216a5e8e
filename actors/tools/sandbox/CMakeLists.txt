troupe_library(sandbox USES runtime)
troupe_program(troupe-sandbox SOURCES launcher_main.c USES sandbox)
