foreach(subject IN ITEMS load refusal runners tools price genai_prices)
  troupe_unit_test(pipeline_file_${subject}_test
    SOURCES ${subject}_test.c fixture.c USES pipeline_file)
endforeach()
target_compile_definitions(pipeline_file_load_test
  PRIVATE MANUAL="${PROJECT_SOURCE_DIR}/docs/pipeline-file.md")
