add_library(model_test_support STATIC fixture.c)
target_link_libraries(model_test_support PUBLIC loopback model)

foreach(subject attempt decode encode encoder failure recordings retry strict)
  troupe_unit_test(model_${subject}_test SOURCES ${subject}_test.c USES model_test_support)
endforeach()
troupe_unit_test(model_interpret_test SOURCES interpret_test.c USES model_test_support agent)
