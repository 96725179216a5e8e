troupe_library(telemetry USES net pipeline)
