foreach(subject IN ITEMS loop signature)
  troupe_unit_test(guard_${subject}_test SOURCES ${subject}_test.c USES guard)
endforeach()
