add_subdirectory(child)

troupe_library(runtime USES child connection media)
