troupe_unit_test(test_policy SOURCES test_policy.c USES sandbox)

foreach(name test_file_tools test_sandbox test_toolchain)
  troupe_unit_test(${name} SOURCES ${name}.c scratch.c USES builtin)
  add_dependencies(${name} troupe-guardian)
  target_compile_definitions(${name} PRIVATE GUARDIAN="$<TARGET_FILE:troupe-guardian>")
endforeach()
