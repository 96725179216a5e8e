add_subdirectory(child)

troupe_library(runtime USES pipeline child connection media)
