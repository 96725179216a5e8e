troupe_library(core broker
  SOURCES core/actions.c core/actors.c core/admission.c core/advance.c core/alarms.c
          core/approvals.c core/budgets.c core/calls.c core/ceilings.c core/receipts.c
          core/conversations.c core/core.c
          core/errands.c core/fields.c core/flow.c core/forks.c core/lines.c core/placement.c core/reports.c core/requests.c core/result.c
          core/runs.c core/throttles.c core/transcript.c core/turns.c core/waiters.c core/workers.c
          core/run/apply.c core/run/errands.c core/run/places.c core/run/run.c core/run/steps.c 
          core/run/turns.c
  USES shape_json)

troupe_library(store broker
  SOURCES store/spare_space.c store/store.c store/store_postgres.c store/store_sqlite.c
  USES common PkgConfig::POSTGRES PkgConfig::SQLITE)

troupe_program(troupe-broker broker
  SOURCES server/accept_override.c server/descriptors.c server/keys.c server/listeners.c
          server/main.c server/outbox.c
          server/queries.c server/roles.c server/server.c server/standby.c server/state_files.c
  USES core store transport)
