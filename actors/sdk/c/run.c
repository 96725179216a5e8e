#include "actors/sdk/c/run.h"

#include "actors/client/answer.h"
#include "actors/client/workspace.h"
#include "actors/sdk/c/failure.h"
#include "actors/sdk/c/pipeline.h"
#include "actors/sdk/c/result.h"
#include "common/base/clock.h"
#include "common/base/money.h"
#include "common/protocol/shape_json.h"

/* Longer than the broker gives an actor to stop. */
#define WITHDRAW_TIMEOUT_MS 10000

typedef struct troupe_run Run;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, troupe_run_destroy)

static struct troupe_run *create(struct troupe_error *err)
{
    struct error cause;
    remedy_set_wording(failure_remedy);
    struct connection *connection = pool_take(&cause);
    if (!connection) {
        failure_pass_on(err, &cause);
        return NULL;
    }
    struct arena *arena = arena_create();
    struct troupe_run *run = arena_new(arena, struct troupe_run, 1);
    *run = (struct troupe_run){arena, connection, connection->client, id_random()};
    return run;
}

/* False if no answer has come by the deadline. */
static bool ask_by(struct troupe_run *run, struct msg request, int64_t deadline_ms,
                   struct future *future)
{
    struct error unused;
    request.run = run->id.text;
    client_send_for(run->client, request, ONE_PAGE, future);
    for (int wait_ms; !future->is_ready && (wait_ms = clock_until_ms(deadline_ms, CLIENT_POLL_MS));)
        if (client_wait(run->client, NULL, 0, wait_ms, &unused) < 0 ||
            client_receive(run->client, &unused) < 0)
            break;
    client_cancel(run->client, future);
    return future->is_ready;
}

/* Stops the run if it is on the handle's worker, which other handles may share. False if the broker
 * has not confirmed that. */
static bool withdraw(struct troupe_run *run)
{
    const char *worker = run->client->worker->id.text;
    int64_t deadline_ms = clock_monotonic_ms() + WITHDRAW_TIMEOUT_MS;
    struct future future = {run->arena};
    struct msg show = {.type = MSG_SHOW, .show.bare = true};
    if (!ask_by(run, show, deadline_ms, &future))
        return false;
    if (future.answer.type != MSG_RESULT || !client_carries(run->client, &future.answer.result))
        return true;
    show.show.wait = show.show.notified = true;
    return ask_by(run, (struct msg){.type = MSG_WITHDRAW, .withdraw = {worker}}, deadline_ms,
                  &future) &&
           future.answer.type == MSG_OK && ask_by(run, show, deadline_ms, &future);
}

/* A worker that may still have the run is retired, so that it ends as soon as it can. */
static void leave_worker(struct troupe_run *run)
{
    const struct private_worker *worker = run->client->worker;
    if (worker)
        pool_leave_worker(run->connection,
                          !run->has_ended && (private_worker_has_gone(worker) || !withdraw(run)));
}

void troupe_run_destroy(struct troupe_run *run)
{
    if (!run)
        return;
    feed_close(run->feed);
    leave_worker(run);
    pool_give_back(run->connection);
    arena_destroy(run->arena);
}

const char *troupe_run_id(const struct troupe_run *run)
{
    return run->id.text;
}

int sdk_run_ask(struct troupe_run *run, struct msg request, struct msg *answer, struct arena *arena,
                struct troupe_error *err)
{

    struct error cause;
    request.run = request.run ? request.run : run->id.text;
    *answer = (struct msg){0};
    int status = client_ask(run->client, request, answer, arena, &cause);
    struct msg_refused refused =
        answer->type == MSG_REFUSED ? answer->refused : (struct msg_refused){0};
    const struct cause *why = answer->type == MSG_OK ? answer->ok.cause : refused.cause;
    /* The next worker gets the environment as it is by then. */
    if (why && why->kind == CAUSE_MISSING_VARIABLE)
        leave_worker(run);
    return status < 0 ? failure_of_refusal(err, refused.code, cause.text) : 0;
}

int sdk_run_order(struct troupe_run *run, struct msg request, struct troupe_error *err)
{
    g_autoptr(Arena) arena = arena_create();
    return sdk_run_ask(run, request, &(struct msg){0}, arena, err);
}

const char *sdk_run_worker(struct troupe_run *run, struct troupe_error *err)
{
    struct error cause;
    struct client *client = run->client;
    /* A handle can outlive its worker, by a kill or `troupe stop`. */
    if (client->worker && private_worker_has_gone(client->worker))
        leave_worker(run);
    if (client->on_fleet || client->worker || pool_join_worker(run->connection, &cause) == 0)
        return client_worker(client, &cause);
    failure_pass_on(err, &cause);
    return NULL;
}

int sdk_read_usd(double usd, struct maybe_int *nanousd, struct troupe_error *err)
{
    if (!money_from_usd(usd, &nanousd->value))
        return failure_set(err, TROUPE_ERROR_INVALID, "a ceiling of %g dollars is out of range",
                           usd);
    nanousd->known = true;
    return 0;
}

static int read_ceiling(struct troupe_run *run, const struct troupe_options *options,
                        struct maybe_int *nanousd, struct troupe_error *err)
{
    if (!options || options->max_usd == TROUPE_NO_MAX_USD)
        return 0;
    run->has_zero_ceiling = options->max_usd == 0;
    return sdk_read_usd(options->max_usd, nanousd, err);
}

const char *sdk_run_explain(const struct troupe_run *run, const char *message, struct arena *arena)
{
    if (!run->has_zero_ceiling)
        return message;
    return arena_printf(arena,
                        "%s (troupe_options.max_usd is 0, which is a ceiling; "
                        "TROUPE_NO_MAX_USD sets none)",
                        message);
}

/* For a request that carries the ceiling of the caller's options. */
static int order_with_ceiling(struct troupe_run *run, struct msg request, struct troupe_error *err)
{
    g_autoptr(Arena) arena = arena_create();
    struct troupe_error cause;
    if (sdk_run_order(run, request, &cause) == 0)
        return 0;
    return failure_set(err, cause.code, "%s", sdk_run_explain(run, cause.message, arena));
}

static int submit(struct troupe_run *run, struct msg_submit submission,
                  const struct troupe_options *options, struct troupe_error *err)
{
    struct ceilings ceilings = {0};
    run->pipeline = COPY(run->arena, pipeline, submission.pipeline);
    if (read_ceiling(run, options, &ceilings.max_nanousd, err) < 0 ||
        !(submission.worker = sdk_run_worker(run, err)))
        return -1;
    submission.ceilings = ceilings.max_nanousd.known ? &ceilings : NULL;
    return order_with_ceiling(run, (struct msg){.type = MSG_SUBMIT, .submit = submission}, err);
}

struct troupe_run *sdk_run_submit(struct msg_submit submission, const struct attached *attached,
                                  const struct troupe_options *options, struct troupe_error *err)
{
    struct error cause;
    g_autoptr(Arena) arena = arena_create();
    submission.attachments = attached_references(attached, arena);
    submission.workspace =
        workspace_choose(submission.pipeline, options ? options->workspace : NULL, arena, &cause);
    if (!submission.workspace) {
        failure_set(err, TROUPE_ERROR_INVALID, "%s", cause.text);
        return NULL;
    }
    g_autoptr(Run) run = create(err);
    if (run && attached_upload(attached, run->client, &cause) < 0) {
        failure_pass_on(err, &cause);
        return NULL;
    }
    return run && submit(run, submission, options, err) == 0 ? g_steal_pointer(&run) : NULL;
}

struct troupe_run *troupe_run_start(const struct troupe_pipeline *pipeline, const char *task,
                                    const struct troupe_options *options, struct troupe_error *err)
{
    return troupe_run_start_with_files(pipeline, task, NULL, options, err);
}

struct troupe_run *troupe_run_start_with_files(const struct troupe_pipeline *pipeline,
                                               const char *task, const char *const *paths,
                                               const struct troupe_options *options,
                                               struct troupe_error *err)
{
    g_autoptr(Arena) arena = arena_create();
    struct attached attached = {0};
    struct texts list = {paths, paths ? g_strv_length((char **)paths) : 0};
    struct error cause;
    if (task && failure_check_text(err, "the task", task) < 0)
        return NULL;
    struct msg_submit submission = {pipeline->loaded, .inputs = pipeline->inputs,
                                    .default_task = !task};
    if (attach_paths(&attached, list, arena, &cause) == 0 &&
        ((submission.task = attached_after(&attached, task, arena, &cause)) ||
         (!task && !attached.text_bytes)))
        return sdk_run_submit(submission, &attached, options, err);
    failure_set(err, TROUPE_ERROR_INVALID, "%s", cause.text);
    return NULL;
}

struct troupe_run *troupe_run_open(const char *id, struct troupe_error *err)
{
    struct error cause;
    g_autoptr(Run) run = failure_check_text(err, "the id", id) < 0 ? NULL : create(err);
    if (!run)
        return NULL;
    const char *found = client_find_run(run->client, id, run->arena, &cause);
    if (!found || !(run->pipeline = client_pipeline(run->client, found, run->arena, &cause))) {
        failure_pass_on(err, &cause);
        return NULL;
    }
    g_strlcpy(run->id.text, found, sizeof run->id.text);
    return g_steal_pointer(&run);
}

struct troupe_run *troupe_run_fork(const struct troupe_run *source, const char *from,
                                   const struct troupe_pipeline *pipeline,
                                   const struct troupe_options *options, struct troupe_error *err)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(Run) run = failure_check_text(err, "the participant", from) < 0 ? NULL : create(err);
    struct msg answer;
    if (!run || sdk_run_ask(run, (struct msg){.type = MSG_RECALL, .run = source->id.text}, &answer,
                            arena, err) < 0)
        return NULL;
    if (run->client->on_fleet && !answer.definition.on_fleet) {
        failure_set(err, TROUPE_ERROR_INVALID,
                    "run %s was not on the fleet; fork it without " BROKER_VARIABLE,
                    source->id.text);
        return NULL;
    }
    run->client->on_fleet = answer.definition.on_fleet;
    struct msg_submit submission = {pipeline ? pipeline->loaded : answer.definition.pipeline,
                                    .fork = &(struct fork){source->id.text, from},
                                    .workspace = answer.definition.workspace,
                                    .inputs = pipeline ? pipeline->inputs : NULL};
    return submit(run, submission, options, err) == 0 ? g_steal_pointer(&run) : NULL;
}

int troupe_run_detach(struct troupe_run *run, struct troupe_error *err)
{
    struct error cause;
    return pool_detach_run(run->connection, run->id, &cause) < 0 ? failure_pass_on(err, &cause) : 0;
}

static void notify_listeners(const struct troupe_run *run, const struct part *parts,
                             size_t part_count)
{
    g_autoptr(json_t) json = parts_to_json(parts, part_count);
    g_autofree char *line = g_strchomp(json_to_line(json));
    struct troupe_event event = {json_string_value(json_object_get(json, "type")),
                                 json_string_value(json_object_get(json, "agent")),
                                 json_string_value(json_object_get(json, "text")), line,
                                 json_integer_value(json_object_get(json, "run_seq"))};
    if (run->subscriber.handler)
        run->subscriber.handler(run->subscriber.context, &event);
    if (run->turn_listener.handler)
        run->turn_listener.handler(run->turn_listener.context, &event);
}

static void on_record(void *run, const struct record *record)
{
    struct part parts[RECORD_PART_COUNT];
    record_parts(record, parts);
    notify_listeners(run, parts, RECORD_PART_COUNT);
}

static void on_delta(void *run, const struct msg *delta)
{
    struct part parts[MSG_PART_COUNT];
    msg_parts(delta, parts);
    notify_listeners(run, parts, MSG_PART_COUNT);
}

int sdk_run_listen(struct troupe_run *run, struct listener *place, struct listener listener,
                   bool from_now, struct troupe_error *err)
{
    struct error cause;
    /* Earlier events go to the current listeners, before the new one is set. */
    if (run->feed && listener.handler && client_catch_up(run->feed, &cause) < 0)
        return failure_pass_on(err, &cause);
    if (!run->feed && listener.handler) {
        g_autoptr(Arena) arena = arena_create();
        struct msg now = {.result = {0}};
        if (from_now && sdk_run_ask(run, (struct msg){.type = MSG_SHOW, .show.bare = true}, &now,
                                    arena, err) < 0)
            return -1;
        run->feed = feed_open(run->client, run->id.text, now.result.seq, now.result.run_seq,
                              &(struct feed_handlers){on_record, on_delta, run}, &cause);
        if (!run->feed)
            return failure_pass_on(err, &cause);
    }
    *place = listener;
    if (!run->subscriber.handler && !run->turn_listener.handler)
        g_clear_pointer(&run->feed, feed_close);
    return 0;
}

int troupe_run_subscribe(struct troupe_run *run, troupe_event_handler *handler, void *context,
                         struct troupe_error *err)
{
    g_clear_pointer(&run->feed, feed_close);
    return sdk_run_listen(run, &run->subscriber, (struct listener){handler, context}, false, err);
}

const struct msg_result *sdk_run_await(struct troupe_run *run, struct msg_show show,
                                       struct arena *arena, struct troupe_error *err)
{
    show.wait = show.notified = true;
    struct error cause;
    const struct msg_result *page;
    const struct msg_result *now;
    /* The handlers of the events may have answered a request, and set it going again. */
    do {
        page = now = client_await_result(run->client, run->feed, run->id.text, show, arena, &cause);
        if (page && run->feed)
            now = client_result(run->client, run->id.text, (struct msg_show){.bare = true}, arena,
                                &cause);
    } while (now && now->run_seq != page->run_seq);
    if (!now) {
        failure_pass_on(err, &cause);
        return NULL;
    }
    enum run_status status = page->result->status;
    run->has_ended = (status == RUN_DONE || status == RUN_CANCELLED) && !page->undelivered;
    return page;
}

static struct troupe_result *result_of(const struct troupe_run *run, const struct msg_result *page,
                                       struct arena *arena)
{
    struct result result = *page->result;
    if (result.reason == PAUSE_BUDGET && result.error && !page->max_nanousd.value)
        result.error = sdk_run_explain(run, result.error, arena);
    return sdk_result_create(&result);
}

struct troupe_result *troupe_run_result(struct troupe_run *run, struct troupe_error *err)
{
    struct error cause;
    g_autoptr(Arena) arena = arena_create();
    const struct msg_result *page =
        client_result(run->client, run->id.text, (struct msg_show){0}, arena, &cause);
    if (!page)
        failure_pass_on(err, &cause);
    return page ? result_of(run, page, arena) : NULL;
}

struct troupe_result *troupe_run_wait(struct troupe_run *run, struct troupe_error *err)
{
    g_autoptr(Arena) arena = arena_create();
    const struct msg_result *page =
        sdk_run_await(run, (struct msg_show){.until = UNTIL_NO_WORK}, arena, err);
    return page ? result_of(run, page, arena) : NULL;
}

static int check_response(struct troupe_response response, struct troupe_error *err)
{
    if (response.verdict < TROUPE_APPROVE || response.verdict > TROUPE_ANSWER)
        return failure_set(err, TROUPE_ERROR_INVALID, "the response has no verdict");
    if (response.text && failure_check_text(err, "the response's text", response.text) < 0)
        return -1;
    return response.arguments
               ? failure_check_text(err, "the JSON of the arguments", response.arguments)
               : 0;
}

int troupe_run_respond(struct troupe_run *run, const char *request_id,
                       struct troupe_response response, struct troupe_error *err)
{
    static const enum verdict verdicts[] = {[TROUPE_APPROVE] = VERDICT_APPROVE,
                                            [TROUPE_REVISE] = VERDICT_REVISE,
                                            [TROUPE_REJECT] = VERDICT_REJECT,
                                            [TROUPE_ANSWER] = VERDICT_ANSWER};
    if (failure_check_text(err, "the request's id", request_id) < 0 ||
        check_response(response, err) < 0)
        return -1;
    g_autoptr(Arena) arena = arena_create();
    /* With no worker to be had here, the answer stands and the run is left to be resumed. */
    sdk_run_worker(run, NULL);
    struct approval_row request = {request_id, run->id.text};
    struct msg_answer answer = {.verdict = verdicts[response.verdict],
                                .text = response.text,
                                .arguments = response.arguments};
    return sdk_run_order(run, answer_message(run->client, &request, answer, arena), err);
}

int troupe_run_resume(struct troupe_run *run, const struct troupe_options *options, bool rerun,
                      struct troupe_error *err)
{
    struct msg request = {.type = MSG_RESUME, .resume = {.rerun = rerun}};
    if (read_ceiling(run, options, &request.resume.max_nanousd, err) < 0 ||
        !(request.resume.worker = sdk_run_worker(run, err)))
        return -1;
    return order_with_ceiling(run, request, err);
}

int troupe_run_cancel(struct troupe_run *run, struct troupe_error *err)
{
    const char *notifier = run->pipeline->notify ? sdk_run_worker(run, NULL) : NULL;
    return sdk_run_order(run, (struct msg){.type = MSG_CANCEL, .cancel = {notifier}}, err);
}

/* Over a connection of its own, since another thread may be waiting on the run's. */
int troupe_run_interrupt(const struct troupe_run *run, struct troupe_error *err)
{
    g_autoptr(Run) other = create(err);
    return other
               ? sdk_run_order(other, (struct msg){.type = MSG_INTERRUPT, .run = run->id.text}, err)
               : -1;
}
