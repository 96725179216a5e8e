troupe_program(troupe-sim tests
  SOURCES actor.c broker.c client.c journal.c judge.c main.c network.c pipelines.c replay.c worker.c
  USES core)
set_target_properties(troupe-sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME sim COMMAND troupe-sim 1 300)
