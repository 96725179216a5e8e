#include "broker/core/state/result.h"

#include <string.h>

#include "broker/core/state/isolation.h"
#include "common/base/limits.h"
#include "common/base/money.h"
#include "common/base/text.h"

#define ROW_TASK_BYTES 120
/* Roughly what an item takes besides its text. */
#define ITEM_BYTES 200
#define PAGE_ITEMS_MAX (PAGE_BYTES / ITEM_BYTES + 1)

static struct maybe_real cost_usd(const struct tally *tally)
{
    return (struct maybe_real){tally_cost(tally).known, money_to_usd(tally->cost_nanousd)};
}

static struct maybe_real unconfirmed_usd(const struct tally *tally)
{
    return known_real(money_to_usd(tally->unconfirmed_nanousd));
}

static struct result_turn describe_turn(const struct run *run, const struct turn *turn,
                                        struct arena *arena)
{
    const struct model *model = turn->answered_by;
    const struct tally *tally = &turn->tally;
    bool counted = !tally->unknown_usages;
    enum finish finish = turn->finish;
    /* An open turn of a stopped run goes on if the run is resumed. */
    if (!finish && run->lifecycle.stopped)
        finish = turn->activation->trouble.halt ? turn->activation->trouble.halt->finish
                                                : FINISH_INTERRUPTED;
    return (struct result_turn){
        .agent = turn->agent->name,
        .parent = turn->activation->parent_name,
        .handoff = turn->handed_to,
        .exit = turn->exit_status,
        .finish = finish,
        .steps = turn->steps,
        .summaries = turn->summaries,
        .text = turn->text,
        .cost_usd = cost_usd(tally),
        .input_tokens = {counted, tally->input_tokens},
        .cached_input_tokens = {counted, tally->cached_input_tokens},
        .output_tokens = {counted, tally->output_tokens},
        .model = model ? arena_printf(arena, "%s/%s", model->provider->name, model->name) : NULL};
}

static struct result_message describe_message(const struct message *message)
{
    if (!message->turn)
        return (struct result_message){ROLE_USER, NULL, message->text,
                                       .attachments = message->attachments};
    return (struct result_message){ROLE_ASSISTANT, message->turn->agent->name, message->text};
}

/* How much of a page has been filled. */
struct room {
    size_t bytes;
    bool more;
};

static bool take_room(struct room *room, const char *text)
{
    if (room->bytes > PAGE_BYTES)
        room->more = true;
    else
        room->bytes += ITEM_BYTES + strlen(text);
    return !room->more;
}

static void add_outputs(struct result *result, const struct run *run, size_t from,
                        struct room *room, struct arena *arena)
{
    const struct yielded *all = (const void *)run->flow.outputs->data;
    struct result_output *outputs =
        arena_new(arena, struct result_output, MIN(run->flow.outputs->len, PAGE_ITEMS_MAX));
    result->outputs.items = outputs;
    for (size_t i = from;
         i < run->flow.outputs->len && take_room(room, all[i].activation->messages.reply->text);
         i++) {
        const struct message *reply = all[i].activation->messages.reply;
        outputs[result->outputs.count++] = (struct result_output){
            all[i].activation->agent->name, all[i].kind, reply->text, reply->turn->depth};
    }
}

static void set_output(struct result *result, const struct run *run)
{
    const struct activation *speaker =
        run_is_conversation(run) ? g_hash_table_lookup(run->flow.activations, "") : NULL;
    const struct agent *agent = speaker ? speaker->agent : NULL;
    if (speaker && speaker->messages.reply &&
        run->conversation.last_outcome.finish == FINISH_DONE && !speaker->messages.prompt)
        result->output = speaker->messages.reply->text;
    for (guint i = run->flow.outputs->len; !result->output && i-- > 0;) {
        const struct yielded *output = &g_array_index(run->flow.outputs, struct yielded, i);
        agent = output->activation->agent;
        result->output =
            output->kind == OUTPUT_FINAL ? output->activation->messages.reply->text : NULL;
    }
    result->data = agent && agent->output_schema ? result->output : NULL;
}

struct approval_row result_approval(const struct approval *approval)
{
    const struct record_approval_requested *request = approval->request;
    const struct run *run = approval->activation->run;
    /* A client that had the path would compare a write with the wrong file. */
    const char *workspace =
        isolation_of(approval->activation) ? "a private copy" : run->submission->workspace;
    return (struct approval_row){.id = request->id,
                                 .run = run->id,
                                 .kind = request->kind,
                                 .agent = approval->activation->agent->name,
                                 .parent = approval->activation->parent_name,
                                 .tool = request->tool,
                                 .arguments = request->arguments,
                                 .text = request->text,
                                 .calls = request->calls,
                                 .caution = request->caution,
                                 .choices = request->choices,
                                 .elicitation = request->elicitation,
                                 .workspace = workspace,
                                 .time = approval->time,
                                 .seq = approval->seq};
}

static void add_pending(struct result *result, const struct run *run, size_t from,
                        struct room *room, struct arena *arena)
{
    struct approval_row *rows = arena_new(arena, struct approval_row, run->approvals.pending->len);
    result->pending.items = rows;
    for (size_t i = from; i < run->approvals.pending->len && take_room(room, ""); i++) {
        rows[result->pending.count] = result_approval(run->approvals.pending->pdata[i]);
        room->bytes += shape_packed_size(approval_row_shape(), &rows[result->pending.count++]);
    }
}

/* The conversation, oldest first. The run keeps the list, so a page costs only what has changed. */
static const GPtrArray *list_conversation(const struct run *run)
{
    GPtrArray **listed = (GPtrArray **)&run->live.listed;
    if (!*listed)
        *listed = g_ptr_array_new();
    g_ptr_array_set_size(*listed, (int)run->conversation.latest->depth);
    for (const struct message *at = run->conversation.latest;
         at && at->depth && (*listed)->pdata[at->depth - 1] != at; at = at->parent)
        (*listed)->pdata[at->depth - 1] = (void *)at;
    return *listed;
}

static void add_conversation(struct result *result, const struct run *run, size_t from,
                             struct room *room, struct arena *arena)
{
    const GPtrArray *listed = list_conversation(run);
    const struct message **all = (const struct message **)listed->pdata;
    struct result_message *messages =
        arena_new(arena, struct result_message, MIN(listed->len, PAGE_ITEMS_MAX));
    result->conversation.items = messages;
    result->inputs = from ? NULL : run->conversation.task->inputs;
    for (size_t i = from; i < listed->len && take_room(room, all[i]->text); i++)
        messages[result->conversation.count++] = describe_message(all[i]);
}

static void add_turns(struct result *result, const struct run *run, size_t from, struct room *room,
                      struct arena *arena)
{
    struct turn **all = (struct turn **)run->conversation.turns->pdata;
    size_t count = run->conversation.turns->len;
    struct result_turn *turns = arena_new(arena, struct result_turn, MIN(count, PAGE_ITEMS_MAX));
    result->turns.items = turns;
    for (size_t i = from - (size_t)run->skipped.turns; i < count && take_room(room, all[i]->text);
         i++)
        turns[result->turns.count++] = describe_turn(run, all[i], arena);
}

static struct patch_list patches_of(const struct run *run, struct arena *arena)
{
    const GPtrArray *isolations = run->flow.isolations;
    struct patch *patches = arena_new(arena, struct patch, isolations->len);
    for (guint i = 0; i < isolations->len; i++)
        patches[i] = isolation_patch(isolations->pdata[i]);
    return (struct patch_list){patches, isolations->len};
}

bool result_needs_skipped(const struct run *run, const struct msg_show *request)
{
    const struct run_skipped *skipped = &run->skipped;
    return (request->prompt && request->prompt < skipped->run_seq) ||
           (!request->bare && request->turns < skipped->turns) ||
           (!request->bare && !request->brief && request->conversation < skipped->messages);
}

struct msg_result result_page(const struct run *run, const struct msg_show *request,
                              struct arena *arena)
{
    const struct run_lifecycle *lifecycle = &run->lifecycle;
    struct outcome_of_turn trouble = run->conversation.last_outcome;
    if (lifecycle->stopped || lifecycle->failure) {
        trouble.error = lifecycle->stopped ? lifecycle->error : lifecycle->failure;
        trouble.cause = lifecycle->cause;
    }
    struct maybe_int ceiling = run_ceiling(run);
    struct result *result = arena_new(arena, struct result, 1);
    *result = (struct result){.id = run->id,
                              .name = run->submission->name,
                              .caller = run->submission->caller,
                              .metadata = run->submission->metadata,
                              .status = run_status(run),
                              .reason = run->lifecycle.reason,
                              .error = trouble.error,
                              .cause = trouble.cause,
                              .max_usd = {ceiling.known, money_to_usd(ceiling.value)},
                              .shared_budget =
                                  run->pipeline->budget ? run->pipeline->budget->shared : NULL,
                              .cost_usd = cost_usd(&run->account.tally),
                              .unconfirmed_usd = unconfirmed_usd(&run->account.tally),
                              .session_id = run->conversation.session_id};
    set_output(result, run);
    struct room room = {0};
    add_pending(result, run, (size_t)request->pending, &room, arena);
    if (!request->bare)
        add_outputs(result, run, (size_t)request->outputs, &room, arena);
    if (!request->bare && !request->brief)
        add_conversation(result, run_fullest(run), (size_t)request->conversation, &room, arena);
    if (!request->bare) {
        add_turns(result, run_fullest(run), (size_t)request->turns, &room, arena);
        result->patches = patches_of(run, arena);
    }
    return (struct msg_result){
        .result = result,
        .more = room.more,
        .run_seq = run->run_seq,
        .is_conversation = run_is_conversation(run),
        .last = run->conversation.last_outcome.finish ? &run->conversation.last_outcome : NULL,
        .prompt =
            run->conversation.prompt_outcome.finish ? &run->conversation.prompt_outcome : NULL,
        .held_back = run->lifecycle.held_back,
        .max_nanousd = ceiling,
        .undelivered = (int64_t)run_undelivered(run)};
}

struct run_row result_row(const struct run *run, struct arena *arena)
{
    const char *task = run->conversation.title;
    return (struct run_row){.id = run->id,
                            .name = run->submission->name,
                            .caller = run->submission->caller,
                            .metadata = run->submission->metadata,
                            .status = run_status(run),
                            .reason = run->lifecycle.reason,
                            .task = arena_bytes(arena, task, text_fit(task, ROW_TASK_BYTES)),
                            .turns = run_turn_count(run),
                            .cost_usd = cost_usd(&run->account.tally),
                            .unconfirmed_usd = unconfirmed_usd(&run->account.tally),
                            .held_back =
                                run->lifecycle.held_back && run_status(run) == RUN_SLEEPING,
                            .wakes = run_wakes_ms(run),
                            .undelivered = (int64_t)run_undelivered(run),
                            .batch = run->submission->batch,
                            .batch_row = run->submission->batch_row,
                            .key = run->submission->batch ? run->submission->key : NULL,
                            .seq = run->number,
                            .started = run->started_ms,
                            .updated = run->updated_ms};
}
