troupe_unit_test(test_capture SOURCES test_capture.c USES child)

troupe_unit_test(test_child SOURCES test_child.c USES child)
add_dependencies(test_child troupe-guardian)
target_compile_definitions(test_child PRIVATE GUARDIAN="$<TARGET_FILE:troupe-guardian>")
