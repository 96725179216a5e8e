#include "broker/core/forks.h"

#include "common/pipeline.h"

int forks_check(const struct run *source, const struct pipeline *pipeline, const char *from,
                struct error *err)
{
    if (run_is_conversation(source))
        return error_set(err, "run %s is a conversation, which has no steps to fork at",
                         source->id);
    if (!step_has_agent(pipeline->flow, from))
        return error_set(err, "the pipeline has no step for %s", from);
    if (!step_is_same_before(source->pipeline->flow, pipeline->flow, from))
        return error_set(
            err,
            "the steps before %s are not those of run %s; fork from the first that has changed",
            from, source->id);
    EACH_VALUE (const struct activation, activation, source->activations)
        if (activation->duty == DUTY_TURN && activation_is_in_doubt(activation) &&
            !g_str_equal(activation->agent->name, from))
            return error_set(err,
                             "%s has not been seen to end in run %s, and a fork would run it "
                             "again; let it end, or fork from it",
                             activation->agent->name, source->id);
    return 0;
}

void forks_begin(struct core *core, struct run *run, const struct run *source, const char *from)
{
    flow_walk(&(struct survey){.core = core, .run = run, .source = source, .fork_from = from});
}

static bool is_complete(const struct activation *activation)
{
    return activation->reply && !activation->goal && !activation->needs_review &&
           !activation_has_alarms(activation);
}

static const char *workspace_of(const struct activation *activation)
{
    const GArray *stays = activation->run->stays;
    for (guint i = 0; i < stays->len; i++)
        if (g_str_equal(g_array_index(stays, struct stay, i).agent->name, activation->agent->name))
            return g_array_index(stays, struct stay, i).workspace_id;
    return NULL;
}

void forks_keep_turns(struct survey *survey, struct activation *activation)
{
    const struct activation *original =
        g_hash_table_lookup(survey->source->activations, activation->key);
    const char *name = activation->agent->name;
    if (activation->turn || !original || !is_complete(original) ||
        g_str_equal(name, survey->fork_from) || !g_str_equal(name, original->agent->name) ||
        !g_str_equal(activation->input->text, original->input->text))
        return;
    g_autoptr(GPtrArray) said = g_ptr_array_new();
    for (const struct utterance *at = original->reply; at != original->input; at = at->parent)
        g_ptr_array_add(said, (void *)at);
    for (guint i = said->len; i-- > 0;) {
        const struct utterance *at = said->pdata[i];
        struct record record = {.type = RECORD_PROMPT, .prompt = {at->source, at->text}};
        if (at->turn)
            record = (struct record){
                .type = RECORD_TURN_KEPT,
                .turn_kept = {activation->goal->id, at->text, workspace_of(original)}};
        core_emit_for(survey->core, activation, record);
    }
}
