troupe_library(child actors SOURCES capture.c child.c child_run.c secrets.c USES common)
troupe_program(troupe-guardian actors SOURCES guardian.c)
