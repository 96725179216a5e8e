troupe_library(web_server USES web_adapters)
troupe_program(troupe-web SOURCES main.c USES web_server)

set(web ${PROJECT_SOURCE_DIR}/actors/web)
file(GLOB assets CONFIGURE_DEPENDS RELATIVE ${web} ${web}/dashboard/*.css ${web}/dashboard/*.html
     ${web}/dashboard/*.js ${web}/dashboard/*.svg ${web}/openapi.json)
list(TRANSFORM assets PREPEND ${web}/ OUTPUT_VARIABLE asset_paths)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/assets.inc)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${assets}" -DOUTPUT=${embedded} -P server/embed.cmake
  DEPENDS embed.cmake ${asset_paths}
  WORKING_DIRECTORY ${web}
  VERBATIM)
add_custom_target(web_assets DEPENDS ${embedded})
add_dependencies(web_server web_assets)
target_include_directories(web_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
