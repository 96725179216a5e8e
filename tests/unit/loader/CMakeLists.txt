foreach(subject IN ITEMS load refusal runners templates composition tools price genai_prices)
  troupe_unit_test(loader_${subject}_test
    SOURCES ${subject}_test.c fixture.c USES loader)
endforeach()
target_compile_definitions(loader_load_test
  PRIVATE MANUAL="${PROJECT_SOURCE_DIR}/docs/pipeline-file.md")
