troupe_library(fuzz_support tests SOURCES fuzz.c USES shape_json)

# troupe_fuzz_target(NAME LIBRARY...) builds NAME_fuzz.c. Without TROUPE_FUZZ it is only compiled,
# which keeps it in step with the code and gives clang-tidy its flags.
function(troupe_fuzz_target name)
  if(TROUPE_FUZZ)
    troupe_program(${name}_fuzz tests SOURCES ${name}_fuzz.c USES fuzz_support ${ARGN})
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzz OBJECT ${name}_fuzz.c)
    target_link_libraries(${name}_fuzz PRIVATE fuzz_support ${ARGN})
  endif()
endfunction()

troupe_fuzz_target(decoder model)
troupe_fuzz_target(loop_guard guard)
troupe_fuzz_target(mcp mcp)
troupe_fuzz_target(pipeline_file pipeline_file)
troupe_fuzz_target(price_file pipeline_file)
troupe_fuzz_target(protocol)
troupe_fuzz_target(schema schema)
troupe_fuzz_target(signature guard)
troupe_fuzz_target(sse http)
troupe_fuzz_target(tree pipeline_file)
