/* conversation.c - a run of one agent that takes prompts. */
#include "actors/sdk/c/failure.h"
#include "actors/sdk/c/pipeline.h"
#include "actors/sdk/c/result.h"
#include "actors/sdk/c/run.h"
#include "common/base/money.h"
#include "common/pipeline/pipeline.h"

/* How much of what a prompt sets off is waited for. */
enum wait_scope { WAIT_FOR_TURN, WAIT_FOR_WAKEUPS, WAIT_FOR_JOBS };

struct troupe_conversation {
    struct troupe_run *run;
    struct maybe_int next_max_nanousd;
    bool has_prompted; /* the next two fields describe the latest prompt */
    enum wait_scope wait_scope;
    size_t turns_before;
};

static struct troupe_conversation *wrap(struct troupe_run *run)
{
    return run ? g_memdup2(&(struct troupe_conversation){run}, sizeof(struct troupe_conversation))
               : NULL;
}

struct troupe_conversation *troupe_conversation_start(const struct troupe_pipeline *pipeline,
                                                      const char *agent,
                                                      const struct troupe_options *options,
                                                      struct troupe_error *err)
{
    struct pipeline alone = *pipeline->loaded;
    const struct agent *speaker = agent ? pipeline_agent(&alone, agent) : alone.agents.items;
    if (!speaker || (!agent && alone.agents.count > 1)) {
        failure_set(err, TROUPE_ERROR_INVALID, "name one of the participants in the steps of %s",
                    alone.name);
        return NULL;
    }
    struct agent unreviewed = *speaker;
    unreviewed.approve = false;
    alone.agents = (struct agent_list){&unreviewed, 1};
    alone.flow = &(struct step){.kind = STEP_AGENT, .agent = speaker->name};
    return wrap(sdk_run_submit(&alone, NULL, options, err));
}

struct troupe_conversation *troupe_conversation_open(const char *id, struct troupe_error *err)
{
    struct troupe_run *run = troupe_run_open(id, err);
    struct msg answer;
    if (run && sdk_run_ask(run, (struct msg){.type = MSG_SHOW, .show.bare = true}, &answer,
                           run->arena, err) == 0) {
        if (answer.result.is_conversation)
            return wrap(run);
        failure_set(err, TROUPE_ERROR_INVALID, "run %s is a pipeline, not a conversation",
                    run->id.text);
    }
    troupe_run_destroy(run);
    return NULL;
}

void troupe_conversation_destroy(struct troupe_conversation *conversation)
{
    if (conversation)
        troupe_run_destroy(conversation->run);
    g_free(conversation);
}

const char *troupe_conversation_id(const struct troupe_conversation *conversation)
{
    return troupe_run_id(conversation->run);
}

/* A listing is the only answer that gives the number of turns and the next wakeup without the turns
 * themselves. */
static const struct run_row *fetch_row(struct troupe_run *run, struct arena *arena,
                                       struct troupe_error *err)
{
    struct msg request = {.type = MSG_LIST, .list = {.prefix = run->id.text, .all = true}};
    struct msg answer;
    if (sdk_run_ask(run, request, &answer, arena, err) < 0)
        return NULL;
    if (answer.runs.runs.count)
        return answer.runs.runs.items;
    failure_set(err, TROUPE_ERROR_CLOSED, "conversation %s has been pruned", run->id.text);
    return NULL;
}

/* A turn that failed, or could not afford its first call, is not in the history. */
static int check_prompt_succeeded(const struct troupe_conversation *conversation,
                                  const struct msg_result *page, struct arena *arena,
                                  struct troupe_error *err)
{
    const struct outcome_of_turn *prompt = page->prompt;
    if (!conversation->has_prompted)
        return 0;
    if (!prompt && (page->result->status == RUN_DONE || page->result->status == RUN_CANCELLED))
        return failure_set(err, TROUPE_ERROR_CLOSED, "the conversation was closed first");
    const char *why = prompt && prompt->error ? prompt->error : "the turn failed";
    if (prompt && prompt->finish == FINISH_ERROR)
        return failure_set(err, TROUPE_ERROR_FAILED, "%s", why);
    if (prompt && prompt->finish == FINISH_BUDGET &&
        page->result->turns.count <= conversation->turns_before)
        return failure_set(
            err, TROUPE_ERROR_BUDGET_EXCEEDED, "%s",
            page->max_nanousd.value ? why : sdk_run_explain(conversation->run, why, arena));
    return 0;
}

/* 1 if there is more to wait for, 0 if not, or -1. */
static int goes_on(const struct troupe_conversation *conversation, const struct msg_result *page,
                   struct arena *arena, struct troupe_error *err)
{
    enum run_status status = page->result->status;
    if (conversation->wait_scope == WAIT_FOR_TURN && conversation->has_prompted && page->prompt)
        return 0;
    if (status == RUN_QUEUED || status == RUN_RUNNING)
        return 1;
    if (status != RUN_SLEEPING || page->held_back || conversation->wait_scope == WAIT_FOR_TURN)
        return 0;
    if (conversation->wait_scope == WAIT_FOR_JOBS)
        return 1;
    const struct run_row *row = fetch_row(conversation->run, arena, err);
    return row ? row->wakes || row->status != RUN_SLEEPING ||
                     (size_t)row->turns != page->result->turns.count
               : -1;
}

static struct troupe_result *outcomes_of(const struct troupe_conversation *conversation,
                                         struct result result)
{
    size_t earlier = MIN(conversation->turns_before, result.turns.count);
    if (earlier)
        result.turns =
            (struct result_turn_list){result.turns.items + earlier, result.turns.count - earlier};
    return sdk_result_create(&result);
}

static struct troupe_result *follow(struct troupe_conversation *conversation,
                                    struct troupe_error *err)
{
    struct troupe_run *run = conversation->run;
    for (int64_t after = 0;;) {
        struct error cause;
        g_autoptr(Arena) arena = arena_create();
        const struct msg_result *rest = sdk_run_await_rest(run, after, arena, err);
        if (!rest)
            return NULL;
        after = rest->run_seq;
        const struct msg_result *page = client_result(
            run->client, run->id.text, (struct msg_show){.brief = true}, arena, &cause);
        if (!page) {
            failure_pass_on(err, &cause);
            return NULL;
        }
        /* The run has changed since it stopped, and the new events must be delivered first. */
        if (page->run_seq != after)
            continue;
        int more = check_prompt_succeeded(conversation, page, arena, err) < 0
                       ? -1
                       : goes_on(conversation, page, arena, err);
        if (more <= 0)
            return more < 0 ? NULL : outcomes_of(conversation, *page->result);
    }
}

struct troupe_result *troupe_conversation_wait(struct troupe_conversation *conversation,
                                               struct troupe_error *err)
{
    struct troupe_run *run = conversation->run;
    struct troupe_result *result = follow(conversation, err);
    if (!result || troupe_result_status(result) != TROUPE_WAITING)
        sdk_run_listen(run, &run->turn_listener, (struct listener){0}, true, NULL);
    return result;
}

static struct troupe_result *send_prompt(struct troupe_conversation *conversation, const char *text,
                                         enum wait_scope wait_scope, struct listener listener,
                                         struct troupe_error *err)
{
    struct troupe_run *run = conversation->run;
    g_autoptr(Arena) arena = arena_create();
    struct msg request = {
        .type = MSG_PROMPT,
        .prompt = {text, NULL, wait_scope == WAIT_FOR_TURN, conversation->next_max_nanousd}};
    const struct run_row *before;
    struct listener earlier = run->turn_listener;
    if (failure_check_text(err, "the prompt", text) < 0 ||
        !(request.prompt.worker = sdk_run_worker(run, err)) ||
        sdk_run_listen(run, &run->turn_listener, listener, true, err) < 0)
        return NULL;
    if (!(before = fetch_row(run, arena, err)) || sdk_run_order(run, request, err) < 0) {
        sdk_run_listen(run, &run->turn_listener, earlier, true, NULL);
        return NULL;
    }
    *conversation =
        (struct troupe_conversation){run, .has_prompted = true, wait_scope, (size_t)before->turns};
    return troupe_conversation_wait(conversation, err);
}

struct troupe_result *troupe_conversation_turn(struct troupe_conversation *conversation,
                                               const char *prompt, troupe_event_handler *handler,
                                               void *context, struct troupe_error *err)
{
    return send_prompt(conversation, prompt, WAIT_FOR_TURN, (struct listener){handler, context},
                       err);
}

struct troupe_result *troupe_conversation_run_loop(struct troupe_conversation *conversation,
                                                   const char *prompt, struct troupe_error *err)
{
    return send_prompt(conversation, prompt, WAIT_FOR_WAKEUPS, (struct listener){0}, err);
}

struct troupe_result *troupe_conversation_run_event_loop(struct troupe_conversation *conversation,
                                                         const char *prompt,
                                                         struct troupe_error *err)
{
    return send_prompt(conversation, prompt, WAIT_FOR_JOBS, (struct listener){0}, err);
}

struct troupe_result *troupe_conversation_history(struct troupe_conversation *conversation,
                                                  struct troupe_error *err)
{
    return troupe_run_result(conversation->run, err);
}

int troupe_conversation_budget(struct troupe_conversation *conversation, double *max_usd,
                               struct troupe_error *err)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg answer;
    if (sdk_run_ask(conversation->run, (struct msg){.type = MSG_SHOW, .show.bare = true}, &answer,
                    arena, err) < 0)
        return -1;
    struct maybe_int ceiling = answer.result.max_nanousd;
    if (conversation->next_max_nanousd.known)
        ceiling = conversation->next_max_nanousd;
    *max_usd = ceiling.known ? money_to_usd(ceiling.value) : -1;
    return 0;
}

int troupe_conversation_set_budget(struct troupe_conversation *conversation, double max_usd,
                                   struct troupe_error *err)
{
    struct error cause;
    if (pipeline_check_prices(conversation->run->pipeline, &cause) < 0)
        return failure_set(err, TROUPE_ERROR_INVALID, "%s", cause.text);
    return sdk_read_usd(max_usd, &conversation->next_max_nanousd, err);
}

int troupe_conversation_subscribe(struct troupe_conversation *conversation,
                                  troupe_event_handler *handler, void *context,
                                  struct troupe_error *err)
{
    struct troupe_run *run = conversation->run;
    return sdk_run_listen(run, &run->subscriber, (struct listener){handler, context}, true, err);
}

int troupe_conversation_respond(struct troupe_conversation *conversation, const char *request_id,
                                struct troupe_response response, struct troupe_error *err)
{
    return troupe_run_respond(conversation->run, request_id, response, err);
}

int troupe_conversation_interrupt(const struct troupe_conversation *conversation,
                                  struct troupe_error *err)
{
    return troupe_run_interrupt(conversation->run, err);
}

int troupe_conversation_clear(struct troupe_conversation *conversation, struct troupe_error *err)
{
    if (sdk_run_order(conversation->run, (struct msg){.type = MSG_CLEAR}, err) < 0)
        return -1;
    conversation->has_prompted = false;
    conversation->turns_before = 0;
    return 0;
}

int troupe_conversation_close(struct troupe_conversation *conversation, struct troupe_error *err)
{
    struct troupe_run *run = conversation->run;
    g_autoptr(Arena) arena = arena_create();
    const char *notifier = run->pipeline->notify ? sdk_run_worker(run, NULL) : NULL;
    if (sdk_run_order(run, (struct msg){.type = MSG_CLOSE, .close = {notifier}}, err) < 0)
        return -1;
    return sdk_run_await_rest(run, 0, arena, err) ? 0 : -1;
}
