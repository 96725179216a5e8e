#include "broker/core/flow/children.h"

#include "broker/core/flow/action_results.h"
#include "broker/core/flow/interpreter.h"
#include "broker/core/flow/turns.h"
#include "broker/core/state/scope.h"
#include "common/base/limits.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/gate.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/prompts.h"
#include "common/pipeline/shortening.h"

/* A command or a function can give any amount of text, so that is cut as a tool's output is. */
static const char *result_text(const struct activation *child, struct arena *arena)
{
    const char *reply = prompt_for_delegate_reply(child->messages.reply->text);
    const struct participant_kind *kind = kind_of(child->agent);
    return kind->is_language_model || kind->has_flow
               ? reply
               : shortening_cut_middle(reply, TOOL_OUTPUT_BYTES_MAX, arena);
}

static enum flow_state advance_delegate(struct walk_context *context,
                                        const struct activation *parent, size_t index)
{
    struct activation *child = parent->turn->progress.actions[index].child;
    /* A delegate's failure is its parent's to deal with, so it is kept from the outer walk. */
    struct walk_context own = {context->core, context->run, context->has_worker, context->is_ending,
                               context->may_start};
    enum flow_state state = turns_advance(&own, child);
    bool has_failed = (state & FLOW_FAILED) && walk_others_have_finished(state);
    if (state != FLOW_DONE && !has_failed) {
        if (own.trouble_state == FLOW_BLOCKED)
            walk_note_trouble(context, own.reason, parent->agent->name, own.trouble.text,
                              &own.cause);
        return state & ~(own.trouble_state == FLOW_FAILED ? FLOW_FAILED | FLOW_BLOCKED : 0);
    }
    /* An actor counts the results that it has reported, so none may be added behind its back. */
    if (activation_held_lease(parent) || !activation_open_turn(parent))
        return FLOW_DONE;
    g_autoptr(Arena) arena = arena_create();
    enum outcome outcome = has_failed ? OUTCOME_FAILED : OUTCOME_OK;
    g_autofree char *output = g_strconcat(
        outcome_opening(outcome), has_failed ? own.trouble.text : result_text(child, arena), NULL);
    actions_finish_at(context->core, parent->turn->lease, 0, index,
                      &(struct action_result){outcome, output});
    return FLOW_DONE;
}

enum flow_state children_advance_delegates(struct walk_context *context,
                                           const struct activation *parent)
{
    enum flow_state state = FLOW_DONE;
    const struct progress *progress = parent->turn ? &parent->turn->progress : NULL;
    if (!parent->first_child || !progress || !progress->decision)
        return state;
    for (size_t i = progress->results; i < progress->decision->actions.count; i++)
        if (progress->actions[i].child && !progress->actions[i].result)
            state |= advance_delegate(context, parent, i);
    return state;
}

/* The inputs of a sub-pipeline: what a delegating model gave, and over that the file's `with`. */
static json_t *inputs_of(const struct activation *activation, struct error *err)
{
    const struct sub_pipeline *pipeline = activation->agent->pipeline;
    const char *arguments = activation->messages.prompt->arguments;
    g_autoptr(json_t) called_with = arguments ? json_read(arguments, 0, NULL) : NULL;
    g_autoptr(json_t) given = json_object();
    EACH (input, pipeline->inputs)
        json_object_set(given, input->name, json_object_get(called_with, input->name));
    if (pipeline->with) {
        struct template_scope scope = scope_of(activation);
        g_autoptr(json_t) templates = json_read(pipeline->with, 0, NULL);
        g_autoptr(json_t) with = template_render_json(templates, &scope, err);
        if (!with)
            return NULL;
        json_object_update(given, with);
    }
    g_autofree char *text = json_write(given, JSON_COMPACT);
    return inputs_resolve(pipeline->inputs, text, NULL, err);
}

static const char *task_of(const struct activation *activation, json_t *inputs, struct arena *arena,
                           struct error *err)
{
    const struct message *prompt = activation->messages.prompt;
    const char *template = activation->agent->pipeline->task;
    /* A call that has inputs in place of a task has its arguments as its text. */
    bool has_only_inputs = prompt->arguments && g_str_equal(prompt->text, prompt->arguments);
    if (activation->agent->prompt)
        return scope_render_prompt(activation, activation->agent->prompt, arena, err);
    return template || has_only_inputs ? inputs_task(template, inputs, arena, err) : prompt->text;
}

static int start_pipeline(struct core *core, const struct activation *activation, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(json_t) inputs = inputs_of(activation, err);
    const char *task = inputs ? task_of(activation, inputs, arena, err) : NULL;
    if (!task)
        return -1;
    core_emit_for(core, activation,
                  (struct record){
                      .type = RECORD_PIPELINE_STARTED,
                      .pipeline_started = {activation->messages.prompt->id, task,
                                           arena_adopt(arena, json_write(inputs, JSON_COMPACT))}});
    return 0;
}

enum flow_state children_advance_pipeline(struct walk_context *context,
                                          struct activation *activation)
{
    struct error err;
    if (!activation_open_turn(activation) && !context->may_start)
        return FLOW_BUSY;
    if (!activation_open_turn(activation) && start_pipeline(context->core, activation, &err) < 0)
        return walk_note_trouble(context, PAUSE_NONE, activation->agent->name, err.text, NULL);
    g_autoptr(GString) output = g_string_new(NULL);
    enum flow_state state = interpreter_walk_inner(context, activation->turn, output);
    if (state != FLOW_DONE)
        return state;
    /* The turn stays open, so that `resume` does not do the work again. */
    if (output->len > TEXT_BYTES_MAX)
        return walk_note_trouble(context, PAUSE_NONE, activation->agent->name,
                                 "its outputs together are larger than a reply may be", NULL);
    turns_finish(context->core, activation->turn, 0,
                 (struct record_turn_finished){FINISH_DONE, output->str});
    return FLOW_DONE;
}
