add_library(model_test_support STATIC fixture.c loopback.c)
target_link_libraries(model_test_support PUBLIC model PkgConfig::CMOCKA)
troupe_tree_view(model_test_support tests)

foreach(subject attempt decode encode failure http recordings retry sse strict)
  troupe_unit_test(model_${subject}_test SOURCES ${subject}_test.c USES model_test_support)
endforeach()
troupe_unit_test(model_interpret_test SOURCES interpret_test.c USES model_test_support agent)
