add_subdirectory(agent/guard)
add_subdirectory(child)
add_subdirectory(claude_code)
add_subdirectory(model)
add_subdirectory(sdk/c)
add_subdirectory(tools)
add_subdirectory(web)

troupe_library(link actors SOURCES runtime/link.c runtime/local_broker.c runtime/uplink.c USES common transport)
troupe_library(runtime actors SOURCES runtime/lease.c runtime/mailbox.c USES child link)
troupe_library(reasoning actors
  SOURCES agent/coercion.c agent/context.c agent/estimate.c agent/interpret.c agent/model_text.c
          agent/reasoning.c agent/reasoning_schema.c agent/step.c agent/truncation.c
  USES schema shape_json)
troupe_library(agent actors
  SOURCES agent/agent.c agent/call.c agent/chores.c agent/loop.c
  USES guard model reasoning runtime toolbox)
troupe_library(command actors
  SOURCES command/command.c command/notify.c job/job.c
  USES offers runtime sandbox)

troupe_program(troupe-worker actors SOURCES worker/spawner.c worker/worker_main.c USES link)
troupe_program(troupe-spawner actors
  SOURCES worker/actor.c worker/spawner_main.c
  USES agent claude_code command)

troupe_library(client actors
  SOURCES client/answer.c client/client.c client/feed.c client/private_worker.c client/variables.c
          client/workspace.c
  USES link offers)
troupe_library(setup actors SOURCES cli/setup.c USES client pipeline_file sandbox)
troupe_library(spans actors SOURCES client/spans.c USES common)

troupe_program(troupe actors
  SOURCES cli/approvals.c cli/batch.c cli/budget.c cli/chat.c cli/check.c cli/control.c
          cli/describe.c cli/doctor.c cli/drawing.c cli/fleet.c cli/follow.c cli/input.c cli/line_editor.c
          cli/listing.c cli/live.c cli/main.c cli/models.c cli/options.c cli/print.c cli/question.c cli/request.c
          cli/resume.c cli/run.c cli/session.c cli/table.c cli/timeline.c cli/watch.c cli/web.c
          cli/worker_private.c
          cli/reference/completion.c cli/reference/manual.c cli/reference/reference.c
  USES reasoning setup spans web_tokens PkgConfig::EDIT)
