file(GLOB sources CONFIGURE_DEPENDS *.c)
troupe_test_program(troupe-sim SOURCES ${sources} USES core)
add_test(NAME sim COMMAND troupe-sim 1 300)
