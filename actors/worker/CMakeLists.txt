troupe_library(worker USES agent apply claude_code command job notify replay)
troupe_program(troupe-worker SOURCES worker_main.c USES worker)
troupe_program(troupe-spawner SOURCES spawner_main.c USES worker)
