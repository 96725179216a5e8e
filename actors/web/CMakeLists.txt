troupe_library(metrics actors SOURCES metrics.c series.c USES spans)
troupe_library(traces actors SOURCES exporter.c otlp.c traces.c USES http shape_json spans)
troupe_library(web_tokens actors SOURCES tokens.c USES common)

file(GLOB assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     dashboard/*.css dashboard/*.html dashboard/*.js dashboard/*.svg openapi.json)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/assets.inc)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${assets}" -DOUTPUT=${embedded} -P embed.cmake
  DEPENDS embed.cmake ${assets}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  VERBATIM)
add_custom_target(web_assets DEPENDS ${embedded})

troupe_program(troupe-web actors
  SOURCES api/approvals.c api/budgets.c api/control.c api/events.c api/metrics.c api/runs.c
          api/status.c api/submit.c asker.c assets.c drafts.c exchange.c gateway.c main.c routes.c
          rows.c server.c site.c tail.c
  USES metrics setup traces web_tokens PkgConfig::MICROHTTPD)
add_dependencies(troupe-web web_assets)
target_include_directories(troupe-web PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
