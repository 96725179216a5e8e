add_subdirectory(mcp)

troupe_unit_test(policy_test SOURCES policy_test.c USES sandbox)
troupe_unit_test(redact_test SOURCES redact_test.c USES sandbox)

foreach(name coding_tools_test file_tools_test repository_test sandbox_test toolchain_test)
  troupe_unit_test(${name} SOURCES ${name}.c scratch.c USES builtin)
  add_dependencies(${name} troupe-guardian troupe-sandbox)
  target_compile_definitions(${name} PRIVATE GUARDIAN="$<TARGET_FILE:troupe-guardian>")
endforeach()
