foreach(subject IN ITEMS schema suite)
  troupe_unit_test(schema_${subject}_test SOURCES ${subject}_test.c USES schema)
endforeach()
