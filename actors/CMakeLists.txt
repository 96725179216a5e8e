add_subdirectory(child)
add_subdirectory(model)
