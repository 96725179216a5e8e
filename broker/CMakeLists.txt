# broker_part(FOLDER LIBRARY...) makes a library of all that is under the folder.
function(broker_part folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${folder} STATIC ${sources})
  target_link_libraries(${folder} PUBLIC ${ARGN})
  troupe_tree_view(${folder} broker)
endfunction()

broker_part(core pipeline)
broker_part(store protocol PkgConfig::POSTGRES PkgConfig::SQLITE)
broker_part(server core host store transport)
troupe_program(troupe-broker SOURCES server/main.c USES server)
