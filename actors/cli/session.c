#include "actors/cli/session.h"

#include <string.h>

#include "actors/cli/print.h"
#include "actors/cli/set_option.h"
#include "actors/cli/setup.h"
#include "common/base/clock.h"
#include "common/pipeline/pipeline.h"

void session_clear(struct session *session)
{
    g_clear_pointer(&session->feed, feed_close);
    g_clear_pointer(&session->client, client_close);
}

int session_show(struct session *session, const struct msg_result *page)
{
    struct error err;
    struct feed_handlers handlers = live_handlers(&session->live);
    if (!is_terminal(stderr) || session->options->detach)
        return EXIT_DONE;
    session->feed = feed_open(session->client, session->run, page ? page->seq : 0,
                              page ? page->run_seq : 0, &handlers, &err);
    return session->feed ? EXIT_DONE : complain(EXIT_FAILED, "%s", err.text);
}

static int ask(struct session *session, struct msg request)
{
    struct error err;
    struct msg answer = {0};
    request.run = session->run;
    if (client_ask(session->client, request, &answer, session->arena, &err) == 0)
        return EXIT_DONE;
    bool is_invalid = answer.type == MSG_REFUSED && answer.refused.code == REFUSAL_INVALID;
    return complain(is_invalid ? EXIT_USAGE : EXIT_FAILED, "%s", err.text);
}

int session_start(struct session *session, struct msg_submit submit)
{
    struct error err;
    if ((!session->client && !(session->client = client_open(WORKER_SLOTS_USUAL, &err))) ||
        !(submit.worker = client_worker(session->client, &err)))
        return complain(EXIT_FAILED, "%s", err.text);
    session->run = arena_text(session->arena, id_random().text);
    session->is_conversation = !submit.task && !submit.default_task && !submit.fork;
    int status = session_show(session, NULL);
    /* From here on there is a run to interrupt. */
    if (!session->options->detach)
        interrupt_catch();
    return status ? status : ask(session, (struct msg){.type = MSG_SUBMIT, .submit = submit});
}

int session_find(struct session *session, const char *prefix, const struct msg_result **page)
{
    struct error err;
    struct client *client = session->client = client_open(0, &err);
    if (!client || !(session->run = client_find_run(client, prefix, session->arena, &err)) ||
        !(*page = client_result(client, session->run, (struct msg_show){.bare = true},
                                session->arena, &err)))
        return complain(EXIT_FAILED, "%s", err.text);
    session->is_conversation = (*page)->is_conversation;
    return EXIT_DONE;
}

static int reopen_conversation(struct session *session, const struct msg_result **page)
{
    const struct options *options = session->options;
    struct error err;
    if (options->agent || options->model || options->set.count || options->workspace)
        return complain(EXIT_USAGE,
                        "--agent, --model, --set and --workspace are for a new conversation");
    int status = session_find(session, options->operands.items[0], page);
    if (status)
        return status;
    if (!session->is_conversation)
        return complain(EXIT_FAILED, "run %s is a pipeline, not a conversation", session->run);
    const struct pipeline *pipeline =
        client_pipeline(session->client, session->run, session->arena, &err);

    if (!pipeline || !client_worker(session->client, &err))
        return complain(EXIT_FAILED, "%s", err.text);
    return session_show(session, *page);
}

int session_open_conversation(struct session *session, const struct msg_result **page)
{
    const char *target = session->options->operands.items[0];
    bool could_be_id = !target[strspn(target, "0123456789abcdefABCDEF")];
    *page = NULL;
    if (could_be_id && !g_file_test(target, G_FILE_TEST_IS_REGULAR))
        return reopen_conversation(session, page);
    struct error err;
    struct msg_submit submit;
    if (setup_submission(FOR_CONVERSATION, session->options, &submit, session->arena, &err) < 0 ||
        set_option_apply(session->options->set, &submit, NULL, session->arena, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    return session_start(session, submit);
}

static bool needs_resuming(const struct msg_result *page, const struct options *options)
{
    enum run_status status = page->result->status;
    if (status == RUN_DONE || status == RUN_CANCELLED)
        return page->undelivered > 0;
    return status == RUN_PAUSED || status == RUN_FAILED || status == RUN_WAITING ||
           (status == RUN_SLEEPING && page->held_back) || page->undelivered || options->reload ||
           options->budget_nanousd.known;
}

int session_resume(struct session *session, const struct msg_result *page)
{
    struct options options = *session->options;
    struct error err;
    if (!needs_resuming(page, &options))
        return EXIT_DONE;
    const struct pipeline *pipeline =
        client_pipeline(session->client, session->run, session->arena, &err);
    if (!pipeline)
        return complain(EXIT_FAILED, "%s", err.text);
    if (options.reload && !pipeline->file)
        return complain(EXIT_USAGE, "this run did not come from a file");
    options.agent = pipeline->flow->agent;
    options.isolated = pipeline_is_isolated(pipeline);
    if (options.reload)
        pipeline = setup_pipeline(pipeline->file,
                                  (page->is_conversation ? FOR_CONVERSATION : FOR_PIPELINE) |
                                      (session->client->on_fleet ? FOR_FLEET : 0),
                                  &options, session->arena, &err);
    if (!pipeline)
        return complain(EXIT_USAGE, "%s", err.text);
    const char *worker = client_worker(session->client, &err);
    if (!worker)
        return complain(EXIT_FAILED, "%s", err.text);
    return ask(session, (struct msg){.type = MSG_RESUME,
                                     .resume = {worker, options.rerun, options.budget_nanousd,
                                                options.reload ? pipeline : NULL}});
}

static void print_outputs(const struct session *session, const struct result *result)
{
    const struct live *live = &session->live;
    /* The live view has just printed this text to the same terminal. */
    if ((session->is_conversation ? live->ends_with_reply : live->ends_with_output) &&
        is_terminal(stdout))
        return;
    if (session->is_conversation && result->output)
        print_block(stdout, result->output);
    bool any = false;
    EACH (output, result->outputs) {
        if (output->kind == OUTPUT_FINAL) {
            print(stdout, PLAIN, "%s", any ? "\n" : "");
            print_block(stdout, output->text);
            any = true;
        } else if (!session->feed) {
            print(stderr, PLAIN, "%s:\n", output->agent);
            print_block(stderr, output->text);
        }
    }
}

static int report(const struct session *session, const struct msg_result *page)
{
    const struct result *result = page->result;
    struct arena *arena = session->arena;
    enum exit_status status = exit_status_of(page);
    if (session->options->json)
        print_result_json(result);
    else if (status == EXIT_DONE)
        print_outputs(session, result);
    if (session->feed) {
        struct spending spending =
            session->is_conversation ? session->live.spending : (struct spending){0};
        if (!session->is_conversation)
            spending_add(&spending, result);
        print(stderr, status == EXIT_DONE ? GREEN : RED, "%s", run_status_names[result->status]);
        print(stderr, DIM, " · %s · %s · %s %s\n",
              describe_duration(clock_monotonic_ms() - session->client->opened_ms, arena),
              describe_spending(&spending, arena),
              session->is_conversation ? "conversation" : "run", result->id);
    }
    /* Otherwise a person would look for the changes in the workspace. */
    if (session->options->isolated && !session->options->json && result->patches.count)
        complain(status,
                 result->patches.items->blob
                     ? "its changes are a patch: see `troupe diff %1$s`, then `troupe apply %1$s`"
                     : "run %1$s changed no file",
                 result->id);
    const char *trouble = describe_trouble(page, arena);
    if (trouble)
        complain(status, "%s", trouble);
    return status;
}

static int leave_running(struct session *session)
{
    struct error err;
    const struct msg_result *page = NULL;
    if (private_worker_release(session->client->worker, EXIT_POLICY_DETACHED, &err) < 0 ||
        (session->options->json &&
         !(page = client_result(session->client, session->run, (struct msg_show){0}, session->arena,
                                &err))))
        return complain(EXIT_FAILED, "%s", err.text);
    if (page)
        print_result_json(page->result);
    else
        print(stdout, PLAIN, "%s\n", session->run);
    return EXIT_DONE;
}

void session_leave(struct session *session, const struct msg_result *page)
{
    struct error unused;
    enum run_status status = page->result->status;
    g_autoptr(Arena) arena = arena_create();
    if (status == RUN_SLEEPING && !page->held_back && client_carries(session->client, page) &&
        client_ask(session->client, (struct msg){.type = MSG_INTERRUPT, .run = session->run},
                   &(struct msg){0}, arena, &unused) == 0)
        page = client_result(session->client, session->run,
                             (struct msg_show){.wait = true, .bare = true}, arena, &unused);
    /* An answer from elsewhere, or a prompt, may have set it going again this moment. */
    if (page &&
        (status == RUN_WAITING || status == RUN_RUNNING || page->held_back || page->undelivered))
        private_worker_release(session->client->worker, EXIT_POLICY_DRAINING, &unused);
}

/* Whatever turns came after it, a prompt that was not answered is what `send` reports. */
static const struct msg_result *with_prompt_outcome(const struct msg_result *page,
                                                    struct arena *arena)
{

    enum run_status status = page->result->status;
    const struct outcome_of_turn *outcome = page->prompt;
    if (!outcome || outcome->finish == FINISH_DONE ||
        (status != RUN_IDLE && status != RUN_SLEEPING && status != RUN_DONE))
        return page;
    struct msg_result *seen = COPY(arena, msg_result, page);
    struct result *result = (struct result *)seen->result;
    seen->last = outcome;
    result->error = outcome->error;
    result->cause = outcome->cause;
    result->output = result->data = NULL;
    return seen;
}

int session_conclude(struct session *session)
{
    const struct options *options = session->options;
    if (options->detach)
        return leave_running(session);
    struct error err;
    struct follow follow = {session->client,
                            session->run,
                            session->feed,
                            interrupt_catch(),
                            .asks = true,
                            .patience = options->wait ? PATIENCE_ENDLESS : PATIENCE_NONE,
                            .show = {.bare = session->is_conversation && !options->json,
                                     .until = options->once ? UNTIL_TURN : UNTIL_NO_WORK,
                                     .prompt = session->prompt}};
    const struct msg_result *page = follow_run(&follow, session->arena, &err);
    live_end(&session->live);
    if (!page)
        return complain(EXIT_FAILED, "%s; `troupe resume %s` continues the run", err.text,
                        session->run);
    session_leave(session, page);
    return report(session, session->prompt ? with_prompt_outcome(page, session->arena) : page);
}
