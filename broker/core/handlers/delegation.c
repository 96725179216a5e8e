#include "broker/core/handlers/delegation.h"

#include <inttypes.h>

#include "broker/core/state/run_cache.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/pipeline/gate.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/prompts.h"

/* How often one agent may hand the same prompt to the same other agent. */
#define SAME_HANDOFFS_MAX 2

/* The arguments' `task`. A pipeline may take other inputs in its place, and is then given those. */
static const char *task_of(const char *arguments, struct arena *arena)
{
    g_autoptr(json_t) object = json_read(arguments, 0, NULL);
    const json_t *task = json_object_get(object, "task");
    return json_is_string(task) ? arena_text(arena, json_string_value(task)) : arguments;
}

const char *delegation_obstacle(const struct turn *turn, const struct action *action,
                                struct arena *arena)
{
    int64_t most = turn->activation->agent->max_delegations;
    if (most && turn->delegations >= most)
        return prompt_for_delegation_limit(most, arena);
    return text_is_blank(task_of(action->arguments, arena)) ? prompt_for_denial(DENIAL_NO_TASK)
                                                            : NULL;
}

void delegation_start(struct core *core, const struct turn *turn, size_t index)
{
    g_autoptr(Arena) arena = arena_create();
    const struct activation *parent = turn->activation;
    const struct action *action = &turn->progress.decision->actions.items[index];
    const struct action_state *state = &turn->progress.actions[index];
    core_emit(core, parent->run,
              (struct record){.type = RECORD_DELEGATED,
                              .agent = action_tool(parent->agent, action)->target,
                              .activation =
                                  arena_printf(arena, "%s@%" PRId64, parent->key, state->intent),
                              .delegated = {parent->agent->name, (int64_t)index + 1, action->id,
                                            task_of(state->arguments, arena), state->arguments}});
    run_mark_dirty(core, parent->run);
}

const struct action_result *delegation_handoff_result(const struct tool *tool, struct arena *arena)
{
    struct action_result result = {OUTCOME_OK, prompt_for_handoff_result(tool->target, arena),
                                   .done = true};
    return COPY(arena, action_result, &result);
}

/* The participant that the turn's last step has handed over to, or NULL. */
static const char *receiver_of(const struct turn *turn)
{
    const struct progress *progress = &turn->progress;
    for (size_t i = 0; i < progress->results; i++) {
        const struct entry *result = progress->actions[i].result;
        const struct tool *tool =
            action_tool(turn->activation->agent, &progress->decision->actions.items[i]);
        if (result->done)
            return tool && tool->kind == TOOL_HANDOFF && !result->is_error ? tool->target : NULL;
    }
    return NULL;
}

/* What the model wrote beside the tool calls of its last step. */
static const char *last_words(const struct turn *turn)
{
    for (guint i = turn->entries->len; i-- > 0;) {
        const struct entry *entry = turn->entries->pdata[i];
        if (entry->reply)
            return turn->agent->reasoning == REASONING_SCHEMA ? "" : entry->reply->text;
    }
    return "";
}

struct record_turn_finished delegation_ending(const struct turn *turn,
                                              struct record_turn_finished end, struct arena *arena)
{
    const char *receiver = end.finish == FINISH_DONE ? receiver_of(turn) : NULL;
    if (!receiver)
        return end;
    int same = 0;
    for (const struct message *at = turn->input; at->turn && at->turn->handed_to; at = at->parent)
        same += turn_is_by(at->turn, turn->agent) && g_str_equal(at->turn->handed_to, receiver);
    if (same >= SAME_HANDOFFS_MAX)
        return (struct record_turn_finished){
            FINISH_LOOP, "",
            arena_printf(arena,
                         "it was stopped in a loop: it and %s keep handing over to each other",
                         receiver)};
    return (struct record_turn_finished){
        FINISH_DONE, prompt_for_handoff(last_words(turn), receiver, arena), .handoff = receiver};
}
