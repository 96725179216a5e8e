# Included from actors/CMakeLists.txt, so paths start there.
troupe_library(metrics actors SOURCES web/metrics.c web/series.c USES spans)
troupe_library(traces actors SOURCES web/exporter.c web/otlp.c web/traces.c USES http shape_json spans)
