add_library(memory_journal STATIC journal.c)
target_link_libraries(memory_journal PUBLIC broker_types test_headers)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/journal\\.c$")
troupe_test_program(troupe-sim SOURCES ${sources} USES core memory_journal)
add_test(NAME sim COMMAND troupe-sim 1 300)
add_test(NAME sim_outages COMMAND troupe-sim --outages)
add_test(NAME sim_schedules COMMAND troupe-sim --schedules)
add_test(NAME sim_mistakes COMMAND troupe-sim --mistakes 1 200)
# In this world a report comes again after its conversation was handed to Claude Code.
add_test(NAME sim_late_report COMMAND troupe-sim 831878)
