/* conversation.c - a run of one agent that takes prompts. */
#include "common/pipeline/conversation.h"
#include "actors/sdk/c/failure.h"
#include "actors/sdk/c/pipeline.h"
#include "actors/sdk/c/result.h"
#include "actors/sdk/c/run.h"
#include "common/base/money.h"
#include "common/pipeline/composition.h"
#include "common/pipeline/pipeline.h"

struct troupe_conversation {
    struct troupe_run *run;
    struct maybe_int next_max_nanousd;
    struct msg_show wait;     /* for the latest prompt */
    struct attached attached; /* to the next prompt */
    struct arena *files;      /* holds that, or is NULL */
};

static struct troupe_conversation *wrap(struct troupe_run *run)
{
    struct troupe_conversation conversation = {run, .wait = {.until = UNTIL_TURN, .brief = true}};
    return run ? g_memdup2(&conversation, sizeof conversation) : NULL;
}

struct troupe_conversation *troupe_conversation_start(const struct troupe_pipeline *pipeline,
                                                      const char *agent,
                                                      const struct troupe_options *options,
                                                      struct troupe_error *err)
{
    struct pipeline alone = *pipeline->loaded;
    const struct step *flow = alone.flow;
    while (flow->kind == STEP_SEQUENCE && flow->steps.count == 1)
        flow = flow->steps.items;
    const char *only = alone.agents.count == 1    ? alone.agents.items->name
                       : flow->kind == STEP_AGENT ? flow->agent
                                                  : NULL;
    const struct agent *speaker = pipeline_agent(&alone, agent ? agent : only);
    if (!speaker || composition_enclosing(&alone, speaker)) {
        failure_set(err, TROUPE_ERROR_INVALID, "name one of the participants in the steps of %s",
                    alone.name);
        return NULL;
    }
    g_autoptr(Arena) arena = arena_create();
    conversation_fit(&alone, speaker, arena);
    /* Its first agent is now the speaker, in a copy of our own. */
    ((struct agent *)alone.agents.items)->approve = false;
    return wrap(sdk_run_submit((struct msg_submit){&alone, .inputs = pipeline->inputs},
                               &(struct attached){0}, options, err));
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
    if (!conversation)
        return;
    troupe_run_destroy(conversation->run);
    g_clear_pointer(&conversation->files, arena_destroy);
    g_free(conversation);
}

const char *troupe_conversation_id(const struct troupe_conversation *conversation)
{
    return troupe_run_id(conversation->run);
}

/* The result, without the turns before the prompt: a long conversation has very many. The broker
 * says how many those are, so the first answer lists none at all. */
static const struct msg_result *await_own_turns(struct troupe_conversation *conversation,
                                                struct arena *arena, struct troupe_error *err)
{
    struct msg_show wait = conversation->wait;
    wait.turns = wait.prompt ? SHAPE_INT_MAX : 0;
    for (;;) {
        const struct msg_result *page = sdk_run_await(conversation->run, wait, arena, err);
        if (!page || page->earlier_turns == wait.turns)
            return page;
        wait.turns = page->earlier_turns;
    }
}

static struct troupe_result *follow(struct troupe_conversation *conversation,
                                    struct troupe_error *err)
{
    g_autoptr(Arena) arena = arena_create();
    const struct msg_result *page = await_own_turns(conversation, arena, err);
    if (!page)
        return NULL;
    const struct outcome_of_turn *outcome = conversation->wait.prompt ? page->prompt : NULL;
    if (outcome && outcome->failed) {
        const char *why = outcome->error ? outcome->error : "the turn failed";
        if (outcome->code == REFUSAL_BUDGET && !page->max_nanousd.value)
            why = sdk_run_explain(conversation->run, why, arena);
        failure_of_refusal(err, outcome->code, why);
        return NULL;
    }
    return sdk_result_create(page->result);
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

int troupe_conversation_attach(struct troupe_conversation *conversation, const char *path,
                               struct troupe_error *err)
{
    struct attached attached = conversation->attached;
    struct error cause;
    if (!path)
        return failure_set(err, TROUPE_ERROR_INVALID, "the path is NULL");
    if (!conversation->files)
        conversation->files = arena_create();
    if (attach_paths(&attached, (struct texts){&path, 1}, conversation->files, &cause) < 0)
        return failure_set(err, TROUPE_ERROR_INVALID, "%s", cause.text);
    conversation->attached = attached;
    return 0;
}

/* The files go with this prompt and no later one, even if it is refused. */
static int add_files(struct troupe_conversation *conversation, struct msg_prompt *prompt,
                     struct arena *arena, struct troupe_error *err)
{
    g_autoptr(Arena) files = g_steal_pointer(&conversation->files);
    struct attached attached = conversation->attached;
    struct error cause;
    conversation->attached = (struct attached){0};
    if (!files)
        return 0;
    struct entry holder = {.text = attached_after(&attached, prompt->text, files, &cause),
                           .attachments = attached_references(&attached, files)};
    if (!holder.text || attached_upload(&attached, conversation->run->client, &cause) < 0)
        return failure_set(err, TROUPE_ERROR_FAILED, "%s", cause.text);
    holder = *COPY(arena, entry, &holder);
    prompt->text = holder.text;
    prompt->attachments = holder.attachments;
    return 0;
}

static struct troupe_result *send_prompt(struct troupe_conversation *conversation, const char *text,
                                         enum until until, struct listener listener,
                                         struct troupe_error *err)
{
    struct troupe_run *run = conversation->run;
    g_autoptr(Arena) arena = arena_create();
    struct msg request = {
        .type = MSG_PROMPT,
        .prompt = {text, NULL, until == UNTIL_TURN, conversation->next_max_nanousd}};
    struct msg answer;
    struct listener earlier = run->turn_listener;
    if (failure_check_text(err, "the prompt", text) < 0 ||
        add_files(conversation, &request.prompt, arena, err) < 0 ||
        !(request.prompt.worker = sdk_run_worker(run, err)) ||
        sdk_run_listen(run, &run->turn_listener, listener, true, err) < 0)
        return NULL;
    if (sdk_run_ask(run, request, &answer, arena, err) < 0) {
        sdk_run_listen(run, &run->turn_listener, earlier, true, NULL);
        return NULL;
    }
    *conversation = (struct troupe_conversation){
        run, .wait = {.until = until, .brief = true, .prompt = answer.ok.prompt}};
    return troupe_conversation_wait(conversation, err);
}

struct troupe_result *troupe_conversation_turn(struct troupe_conversation *conversation,
                                               const char *prompt, troupe_event_handler *handler,
                                               void *context, struct troupe_error *err)
{
    return send_prompt(conversation, prompt, UNTIL_TURN, (struct listener){handler, context}, err);
}

struct troupe_result *troupe_conversation_run_loop(struct troupe_conversation *conversation,
                                                   const char *prompt, struct troupe_error *err)
{
    return send_prompt(conversation, prompt, UNTIL_NO_WAKEUP, (struct listener){0}, err);
}

struct troupe_result *troupe_conversation_run_event_loop(struct troupe_conversation *conversation,
                                                         const char *prompt,
                                                         struct troupe_error *err)
{
    return send_prompt(conversation, prompt, UNTIL_NO_WORK, (struct listener){0}, err);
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
    conversation->wait.prompt = 0;
    return 0;
}

int troupe_conversation_close(struct troupe_conversation *conversation, struct troupe_error *err)
{
    struct troupe_run *run = conversation->run;
    g_autoptr(Arena) arena = arena_create();
    const char *notifier = run->pipeline->notify ? sdk_run_worker(run, NULL) : NULL;
    if (sdk_run_order(run, (struct msg){.type = MSG_CLOSE, .close = {notifier}}, err) < 0)
        return -1;
    return sdk_run_await(run, (struct msg_show){.bare = true}, arena, err) ? 0 : -1;
}
