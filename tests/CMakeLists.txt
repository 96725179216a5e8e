pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# troupe_unit_test(NAME SOURCES ... USES ...)
function(troupe_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_USES} PkgConfig::CMOCKA)
  troupe_sees(${name} tests)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

add_subdirectory(bench)
add_subdirectory(unit)
