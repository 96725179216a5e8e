add_subdirectory(child)
add_subdirectory(model)
add_subdirectory(pipeline_file)
