add_subdirectory(adapters)
add_subdirectory(api)
add_subdirectory(server)

troupe_library(web USES client story telemetry PkgConfig::MICROHTTPD)
