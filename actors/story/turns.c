#include "actors/story/turns.h"

#include <inttypes.h>
#include <string.h>

#include "actors/story/reasoning.h"
#include "actors/story/tree.h"
#include "common/base/each.h"

void story_attach(struct story *story, struct story_node *node, struct attachment_list attachments)
{
    if (!attachments.count)
        return;
    struct attachment *copies = arena_new(story->arena, struct attachment, attachments.count);
    for (size_t i = 0; i < attachments.count; i++)
        copies[i] = *COPY(story->arena, attachment, &attachments.items[i]);
    node->attachments = (struct attachment_list){copies, attachments.count};
}

struct story_node *story_begin_turn(struct story *story, const struct record *record)
{
    const char *place = record->activation ? record->activation : "";
    struct story_node *earlier = tree_find(story, "turn %s", place);
    if (tree_is(earlier, "failed") && !story->is_conversation)
        tree_set_state(story, earlier, "retried");
    struct story_node *turn =
        tree_add(story, tree_place(story, place), STORY_TURN, record->agent, NULL);
    turn->place = arena_text(story->arena, place);
    turn->number = record->run_seq;
    tree_name(story, turn, "turn %s", place);
    tree_name(story, turn, "@%" PRId64, record->run_seq);
    tree_set_state(story, turn, "running");
    return story->latest_turn = turn;
}

/* Earlier steps are over, so only the nodes since the latest call can be at work. */
static guint start_of_step(const struct story_node *turn)
{
    guint i = turn->children ? turn->children->len : 0;
    while (i > 0 && ((struct story_node *)turn->children->pdata[--i])->kind != STORY_CALL)
        continue;
    return i;
}

#define EACH_IN_STEP(node, turn)                                                                   \
    for (guint i_ = start_of_step(turn); (turn)->children && i_ < (turn)->children->len; i_++)     \
        for (struct story_node *node = (turn)->children->pdata[i_]; node; node = NULL)

void story_stop_work(struct story *story, struct story_node *turn)
{
    EACH_IN_STEP(node, turn)
    {
        /* A delegate works on without its parent's actor, and a job without any turn. */
        bool needs_actor = node->kind != STORY_JOB && !node->children;
        if (tree_is(node, "running") && needs_actor)
            tree_end(story, node, "unknown");
        else if (tree_is(node, "planned") && turn->end_ms)
            tree_end(story, node, "skipped");
    }
}

static void begin_call(struct story *story, struct story_node *turn, const struct record *record)
{
    enum story_kind kind = record->call_reserved.purpose ? STORY_SUMMARY : STORY_CALL;
    struct story_node *call = tree_add(story, turn, kind, NULL, NULL);
    call->number = record->run_seq;
    call->request = ++story->requests;
    call->is_fallback = record->call_reserved.fallback > 0;
    call->state = "running";
    tree_name(story, call, "call %" PRId64, record->run_seq);
}

/* A second record for a call replaces the first. */
static void end_call(struct story *story, const struct record_model_call *ended)
{
    struct story_node *call = tree_find(story, "call %" PRId64, ended->call);
    if (!call)
        return;
    const struct usage usage = ended->usage ? *ended->usage : (struct usage){0};
    tree_set_cost(story, call,
                  (struct story_cost){ended->cost_nanousd.value, ended->unconfirmed_nanousd,
                                      usage.input_tokens, usage.cached_input_tokens,
                                      usage.output_tokens,
                                      !ended->cost_nanousd.known && !ended->unconfirmed_nanousd});
    call->label = arena_printf(story->arena, "%s/%s", ended->provider, ended->model);
    call->retry_ms = ended->retry_ms;
    if (ended->reply) {
        call->text = arena_text(story->arena, ended->reply->text);
        call->reasoning = story_reasoning_of(ended->reply, story->arena);
    }
    /* A call that troupe itself cut off says nothing about the provider. */
    bool was_cut = !ended->reply && (story->is_stopping || tree_is(call, "interrupted"));
    call->error = was_cut ? NULL : arena_text(story->arena, ended->error);
    const char *state = ended->lost ? "lost" : call->error ? "failed" : "done";
    tree_end(story, call, was_cut ? "interrupted" : state);
}

static struct story_node *add_tool(struct story *story, struct story_node *turn, const char *id,
                                   const char *name, const char *arguments)
{
    struct story_node *tool = tree_add(story, turn, STORY_TOOL, name, NULL);
    tool->arguments = arena_text(story->arena, arguments);
    tool->state = "planned";
    tree_name(story, tool, "tool %" PRId64 " %s", turn->id, id);
    return tool;
}

static struct story_node *find_tool(const struct story *story, const struct story_node *turn,
                                    const char *id)
{
    return id ? tree_find(story, "tool %" PRId64 " %s", turn->id, id) : NULL;
}

static void start_tool(struct story *story, struct story_node *turn, const struct record *record)
{
    const struct record_tool_started *started = &record->tool_started;
    struct story_node *tool = find_tool(story, turn, started->call_id);
    /* A call that runs a second time keeps its first attempt in view. */
    if (!tool || tool->end_ms)
        tool = add_tool(story, turn, started->call_id, started->tool, started->arguments);
    else if (!g_str_equal(tool->arguments, started->arguments))
        tool->arguments = arena_text(story->arena, started->arguments);
    tool->start_ms = story->time_ms;
    tree_name(story, tool, "@%" PRId64, record->run_seq);
    tree_set_state(story, tool, "running");
}

static void finish_tool(struct story *story, struct story_node *turn,
                        const struct record_tool_finished *finished)
{
    struct story_node *tool = find_tool(story, turn, finished->call_id);
    if (!tool)
        tool = add_tool(story, turn, finished->call_id, finished->tool, "{}");
    if (tree_is(tool, "planned"))
        tool->start_ms = story->time_ms;
    tool->text = arena_text(story->arena, finished->output);
    story_attach(story, tool, finished->attachments);
    tree_end(story, tool, outcome_names[finished->outcome]);
}

static void decide(struct story *story, struct story_node *turn, const struct decision *decision)
{
    EACH (action, decision->actions)
        add_tool(story, turn, action->id, action->tool, action->arguments);
    /* An answer that was taken out of the reply, such as a fenced block, is not shown again. */
    turn->text = arena_text(story->arena, decision->answer);
}

static bool step_has(const struct story_node *turn, const char *text, bool as_error)
{
    g_autofree char *bare = g_strstrip(g_strdup(text));
    EACH_IN_STEP(node, turn)
    {
        if (as_error && node->error && strstr(text, node->error))
            return true;
        if (!as_error && node->kind == STORY_CALL && node->text && strstr(node->text, bare))
            return true;
    }
    return false;
}

static void finish_turn(struct story *story, struct story_node *turn,
                        const struct record_turn_finished *finished)
{
    enum finish finish = finished->finish;
    bool is_shown = g_strcmp0(turn->text, finished->text) == 0 ||
                    step_has(turn, finished->text, false) ||
                    (finish != FINISH_DONE && !*finished->text);
    EACH_IN_STEP(node, turn)
    if (node->kind == STORY_COMMAND && tree_is(node, "running"))
        tree_end(story, node, "done");
    if (!is_shown)
        tree_add(story, turn, STORY_ANSWER, NULL, finished->text);
    turn->text = arena_text(story->arena, finished->text);
    turn->handoff = arena_text(story->arena, finished->handoff);
    bool was_stopped = finish == FINISH_INTERRUPTED || finish == FINISH_BUDGET;
    if (finish != FINISH_DONE)
        turn->error = finish_names[finish];
    if (finished->error && finish != FINISH_INTERRUPTED && !step_has(turn, finished->error, true))
        tree_add(story, turn, STORY_ERROR, NULL, finished->error);
    if (finished->exit_status.known && finished->exit_status.value)
        tree_note(story, turn, "Exit status %" PRId64, finished->exit_status.value);
    tree_end(story, turn, finish == FINISH_DONE || was_stopped ? finish_names[finish] : "failed");
    story_stop_work(story, turn);
    g_ptr_array_remove(story->open_turns, turn);
    story->latest_turn = turn;
    /* Interrupting a conversation ends only its speaker's turn, and those of its delegates before.
     */
    if (story->is_conversation && turn->parent->kind == STORY_RUN)
        story->is_stopping = false;
}

static void request_approval(struct story *story, struct story_node *turn,
                             const struct record_approval_requested *request)
{
    struct story_node *node =
        tree_add(story, turn, STORY_APPROVAL,
                 request->tool ? request->tool : approval_kind_names[request->kind], NULL);
    node->state = "waiting";
    tree_name(story, node, "approval %s", request->id);
    /* No count from below passes a turn, so its own tally is free to count its open requests. */
    turn->tally[TALLY_WAITING]++;
    tree_set_state(story, turn, "waiting");
}

void story_feed_turn(struct story *story, struct story_node *turn, const struct record *record)
{
    switch (record->type) {
    case RECORD_TURN_RESUMED:
        tree_set_state(story, turn, "running");
        break;
    case RECORD_CALL_RESERVED:
        begin_call(story, turn, record);
        break;
    case RECORD_MODEL_CALL:
        end_call(story, &record->model_call);
        break;
    case RECORD_DECISION:
        decide(story, turn, &record->decision);
        break;
    case RECORD_TOOL_STARTED:
        start_tool(story, turn, record);
        break;
    case RECORD_TOOL_FINISHED:
        finish_tool(story, turn, &record->tool_finished);
        break;
    case RECORD_COMMAND_STARTED:
        tree_add(story, turn, STORY_COMMAND, NULL, NULL)->state = "running";
        break;
    case RECORD_APPROVAL_REQUESTED:
        request_approval(story, turn, &record->approval_requested);
        break;
    case RECORD_TURN_FINISHED:
        finish_turn(story, turn, &record->turn_finished);
        break;
    case RECORD_ACTOR_DIED:
        tree_note(story, turn, "Its actor died: %s", record->actor_died.cause);
        story_stop_work(story, turn);
        break;
    case RECORD_LEASE_ENDED:
        if (!tree_is(turn, "waiting"))
            story_stop_work(story, turn);
        break;
    default:
        break;
    }
}
