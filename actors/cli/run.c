/* run.c - `troupe run` and `troupe resume`: start or continue a run, follow it, and report it. */
#include "actors/cli/commands.h"

#include "actors/cli/describe.h"
#include "actors/cli/follow.h"
#include "actors/cli/input.h"
#include "actors/cli/live.h"
#include "actors/cli/print.h"
#include "actors/cli/setup.h"
#include "common/clock.h"

#define RUN_SLOTS 64

/* `live` is NULL if the run was not shown as it went. */
static void print_outputs(const struct result *result, const struct live *live)
{
    /* It is there already, just above. */
    if (live && live->ends_with_output && is_terminal(stdout))
        return;
    bool any = false;
    EACH (output, result->outputs) {
        if (output->kind == OUTPUT_FINAL) {
            print(stdout, PLAIN, "%s", any ? "\n" : "");
            print_block(stdout, output->text);
            any = true;
        } else if (!live) {
            print(stderr, PLAIN, "%s:\n", output->agent);
            print_block(stderr, output->text);
        }
    }
}

static int report(const struct result *result, const struct options *options,
                  const struct live *live, int64_t duration_ms, struct arena *arena)
{
    if (options->json)
        print_json(shape_to_json(result_shape(), result));
    else if (result->status == RUN_DONE)
        print_outputs(result, live);
    if (live) {
        struct spending spending = {0};
        spending_add(&spending, result);
        print(stderr, result->status == RUN_DONE ? GREEN : RED, "%s",
              run_status_names[result->status]);
        print(stderr, DIM, " · %s · %s · run %s\n", describe_duration(duration_ms, arena),
              describe_spending(&spending, arena), result->id);
    }
    const char *trouble = describe_trouble(result, arena);
    return trouble ? complain(exit_status_of(result), "%s", trouble) : EXIT_DONE;
}

static int leave_running(struct client *client, const char *run, const struct options *options,
                         struct arena *arena)
{
    struct error err;
    const struct result *result = NULL;
    if ((client->worker && private_worker_detach(client->worker, &err) < 0) ||
        (options->json &&
         !(result = client_result(client, run, (struct msg_show){0}, arena, &err))))
        return complain(EXIT_FAILED, "%s", err.text);
    if (result)
        print_json(shape_to_json(result_shape(), result));
    else
        print(stdout, PLAIN, "%s\n", run);
    return EXIT_DONE;
}

/* Sends the request that sets the run going, if there is one, and sees the run through. */
static int carry_out(struct client *client, struct msg request, const struct options *options,
                     struct arena *arena)
{
    struct error err;
    struct live live = {0};
    struct feed_handlers handlers = live_handlers(&live);
    g_autoptr(Feed) feed = NULL;
    if (is_terminal(stderr) && !options->detach &&
        !(feed = feed_open(client, request.run, 0, &handlers, &err)))
        return complain(EXIT_FAILED, "%s", err.text);

    int interrupt_fd = options->detach ? -1 : interrupt_catch();
    struct msg answer;
    if (request.type && client_ask(client, request, &answer, arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    if (options->detach)
        return leave_running(client, request.run, options, arena);

    const struct result *result = follow_run(client, request.run, feed, interrupt_fd, arena, &err);
    live_end(&live);
    if (!result)
        return complain(EXIT_FAILED, "%s; `troupe resume %s` continues the run", err.text,
                        request.run);
    return report(result, options, feed ? &live : NULL, clock_monotonic_ms() - client->opened_ms,
                  arena);
}

int cli_run(const struct options *options, struct arena *arena)
{
    struct error err;
    struct id id = id_random();
    struct msg request = {.type = MSG_SUBMIT, .run = id.text};
    if (setup_submission(options, &request.submit, arena, &err) < 0 ||
        !(request.submit.task = input_task(options, arena, &err)))
        return complain(EXIT_USAGE, "%s", err.text);
    g_autoptr(Client) client = client_open(RUN_SLOTS, &err);
    if (!client)
        return complain(EXIT_FAILED, "%s", err.text);
    request.submit.worker = client->worker->id.text;
    return carry_out(client, request, options, arena);
}

/* Starts a worker for the run that the request names, and fills the request in. */
static int prepare_resume(struct client *client, const struct options *options, struct msg *request,
                          struct arena *arena)
{
    struct error err;
    struct msg answer;
    if (client_ask(client, (struct msg){.type = MSG_RECALL, .run = request->run}, &answer, arena,
                   &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    const struct pipeline *pipeline = answer.definition.pipeline;
    if (options->reload && !pipeline->file)
        return complain(EXIT_USAGE, "this run did not come from a file");
    if (options->reload)
        pipeline = setup_pipeline(pipeline->file, options, arena, &err);
    if (!pipeline || setup_check_keys(pipeline, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    if (!(client->worker = private_worker_start(client->home, RUN_SLOTS, &err)))
        return complain(EXIT_FAILED, "%s", err.text);
    request->type = MSG_RESUME;
    request->resume = (struct msg_resume){client->worker->id.text, options->rerun,
                                          options->reload ? pipeline : NULL};
    return EXIT_DONE;
}

int cli_resume(const struct options *options, struct arena *arena)
{
    if (options->model && !options->reload)
        return complain(EXIT_USAGE,
                        "--model needs --reload, since the model's details come from the file");
    struct error err;
    g_autoptr(Client) client = client_open(0, &err);
    const char *run =
        client ? client_find_run(client, options->operands.items[0], arena, &err) : NULL;
    const struct result *result =
        run ? client_result(client, run, (struct msg_show){.brief = true}, arena, &err) : NULL;
    if (!result)
        return complain(EXIT_FAILED, "%s", err.text);

    struct msg request = {.run = run};
    if (result->status == RUN_PAUSED || result->status == RUN_FAILED) {
        int status = prepare_resume(client, options, &request, arena);
        if (status != EXIT_DONE)
            return status;
    } else if (result->status == RUN_CANCELLED && options->detach) {
        return complain(EXIT_FAILED, "%s", describe_trouble(result, arena));
    }
    return carry_out(client, request, options, arena);
}
