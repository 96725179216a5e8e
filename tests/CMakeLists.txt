pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# A test may include any header under tests/.
set(view ${PROJECT_BINARY_DIR}/views/tests)
file(MAKE_DIRECTORY ${view})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/tests SYMBOLIC)
add_library(test_headers INTERFACE)
target_include_directories(test_headers INTERFACE ${view})

# troupe_test_program(NAME SOURCES ... USES ...). It is not installed.
function(troupe_test_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_USES} test_headers)
endfunction()

# troupe_unit_test(NAME SOURCES ... USES ...)
function(troupe_unit_test name)
  troupe_test_program(${name} ${ARGN} USES PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

add_library(jitter OBJECT jitter.c)

add_subdirectory(bench)
add_subdirectory(sim)
add_subdirectory(unit)
