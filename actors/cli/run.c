/* run.c - `troupe run`, `fork` and `send`. */
#include "actors/cli/commands.h"

#include "actors/cli/advice.h"
#include "actors/cli/input.h"
#include "actors/cli/print.h"
#include "actors/cli/session.h"
#include "actors/cli/set_option.h"
#include "actors/cli/setup.h"
#include "common/pipeline/pipeline.h"

int cli_run(const struct options *options, struct arena *arena)
{
    struct error err;
    struct msg_submit submit;
    struct attached attached = {0};
    if (setup_submission(FOR_PIPELINE, options, &submit, arena, &err) < 0 ||
        set_option_apply(options->set, &submit, &attached, arena, &err) < 0 ||
        input_run_task(options, &attached, &submit, arena, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    g_auto(Session) session = {options, arena};
    submit.attachments = attached_references(&attached, arena);
    if (!(session.client = client_open(WORKER_SLOTS_USUAL, &err)) ||
        attached_upload(&attached, session.client, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    int status = session_start(&session, submit);
    return status ? status : session_conclude(&session);
}

static int prepare_fork(struct session *session, struct msg_submit *submit)
{
    const struct options *options = session->options;
    struct client *client = session->client;
    struct error err;
    struct msg answer;
    if (client_ask(client, (struct msg){.type = MSG_RECALL, .run = session->run}, &answer,
                   session->arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    if (client->on_fleet && !answer.definition.on_fleet)
        return complain(
            EXIT_FAILED,
            "run %s was not on the fleet; fork it on the broker's host, without --broker",
            session->run);
    client->on_fleet = answer.definition.on_fleet;
    submit->workspace = answer.definition.workspace;
    submit->pipeline =
        options->file ? setup_pipeline(options->file, client->on_fleet ? FOR_FLEET : FOR_PIPELINE,
                                       options, session->arena, &err)
                      : answer.definition.pipeline;
    if (options->file && submit->pipeline && pipeline_is_isolated(answer.definition.pipeline))
        submit->pipeline = pipeline_isolate(submit->pipeline, session->arena);
    if (!submit->pipeline || set_option_apply(options->set, submit, NULL, session->arena, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    return EXIT_DONE;
}

int cli_fork(const struct options *options, struct arena *arena)
{
    if (!options->from_agent)
        return complain(EXIT_USAGE, "say which participant runs again first, with --from AGENT");
    if (options->model && !options->file)
        return complain(EXIT_USAGE,
                        "--model needs --file, since the model's details come from the file");
    g_auto(Session) session = {options, arena};
    const struct msg_result *source;
    int status = session_find(&session, options->operands.items[0], &source);
    struct msg_submit submit = {.fork = &(struct fork){session.run, options->from_agent},
                                .ceilings = options->budget_nanousd.known
                                                ? &(struct ceilings){options->budget_nanousd}
                                                : NULL};
    if (status || (status = prepare_fork(&session, &submit)) ||
        (status = session_start(&session, submit)))
        return status;
    return session_conclude(&session);
}

static int report_refusal(struct session *session, int status, const char *why)
{
    struct error unused;
    const struct msg_result *page =
        session->options->json ? client_result(session->client, session->run, (struct msg_show){0},
                                               session->arena, &unused)
                               : NULL;
    if (page) {
        struct result result = *page->result;
        result.error = why;
        result.output = result.data = NULL;
        print_result_json(&result);
    }
    return complain(status, "%s", why);
}

int cli_send(const struct options *options, struct arena *arena)
{
    struct error err;
    struct attached attached = {0};
    struct msg request = {
        .type = MSG_PROMPT,
        .prompt = {input_task(options, &attached, arena, &err), .once = options->once}};
    if (!request.prompt.text)
        return complain(EXIT_USAGE, "%s", err.text);
    g_auto(Session) session = {options, arena};
    const struct msg_result *earlier;
    int status = session_open_conversation(&session, &earlier);
    if (status)
        return status;
    request.run = session.run;
    request.prompt.worker = client_worker(session.client, &err);
    if (earlier)
        request.prompt.max_nanousd = options->budget_nanousd;
    struct msg answer = {0};
    request.prompt.attachments = attached_references(&attached, arena);
    if (attached_upload(&attached, session.client, &err) < 0 ||
        client_ask(session.client, request, &answer, arena, &err) < 0)
        return report_refusal(&session, exit_status_of_refusal(&answer), err.text);
    session.prompt = answer.ok.prompt;
    return session_conclude(&session);
}
