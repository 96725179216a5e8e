troupe_library(core broker
  SOURCES core/actions.c core/advance.c core/apply.c core/calls.c
          core/core.c core/flow.c core/placement.c core/reports.c
          core/requests.c core/result.c core/run.c core/transcript.c core/workers.c
  USES common)

troupe_library(store broker SOURCES store/store_sqlite.c USES common PkgConfig::SQLITE)

troupe_program(troupe-broker broker
  SOURCES server/main.c server/outbox.c server/queries.c server/server.c
  USES core store wire)
