troupe_library(model_test_support tests
  SOURCES fixture.c loopback.c
  USES model PkgConfig::CMOCKA)

foreach(subject attempt decode encode failure http recordings retry sse strict)
  troupe_unit_test(model_${subject}_test SOURCES ${subject}_test.c USES model_test_support)
endforeach()
troupe_unit_test(model_interpret_test SOURCES interpret_test.c USES model_test_support reasoning)
