troupe_unit_test(capture_test SOURCES capture_test.c USES child)

troupe_unit_test(child_test SOURCES child_test.c USES child)
add_dependencies(child_test troupe-guardian)
target_compile_definitions(child_test PRIVATE GUARDIAN="$<TARGET_FILE:troupe-guardian>")
