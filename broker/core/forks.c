#include "broker/core/forks.h"

#include "common/pipeline/pipeline.h"

static bool is_complete(const struct activation *activation)
{
    return activation->reply && !activation->goal && !activation->needs_review &&
           !activation_has_alarms(activation);
}

static const char *author_of(const struct utterance *message)
{
    return message->turn ? message->turn->activation->agent->name : "";
}

static bool comes_after(const struct activation *activation, const char *name)
{
    for (const struct utterance *at = activation->input; at; at = at->parent)
        if (g_str_equal(author_of(at), name))
            return true;
    return false;
}

/* Only finished work can be kept. What follows `from` is meant to be done again, unless it is not
 * known what came of it. */
static bool would_be_redone(const struct activation *activation, const char *from)
{
    return activation->lease_kind == LEASE_TURN && activation->turn && !is_complete(activation) &&
           !g_str_equal(activation->agent->name, from) &&
           (activation_is_in_doubt(activation) || !comes_after(activation, from));
}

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
        if (would_be_redone(activation, from))
            return error_set(err,
                             "%s has begun and not finished in run %s, and a fork would do its "
                             "work again; let it finish, or fork from it",
                             activation->agent->name, source->id);
    return 0;
}

void forks_begin(struct core *core, struct run *run, const struct run *source, const char *from)
{
    g_autoptr(GHashTable) alike = g_hash_table_new(NULL, NULL);
    flow_walk(
        &(struct survey){.core = core, .run = run, .fork = &(struct forking){source, from, alike}});
}

static const char *workspace_of(const struct activation *activation)
{
    const GArray *stays = activation->run->stays;
    for (guint i = 0; i < stays->len; i++)
        if (g_str_equal(g_array_index(stays, struct stay, i).agent->name, activation->agent->name))
            return g_array_index(stays, struct stay, i).workspace_id;
    return NULL;
}

static bool ends_same_history(GHashTable *alike, const struct utterance *own,
                              const struct utterance *original)
{
    const struct utterance *a = own;
    const struct utterance *b = original;
    for (; a && b && g_hash_table_lookup(alike, a) != b; a = a->parent, b = b->parent)
        if (a->depth != b->depth || !g_str_equal(a->text, b->text) ||
            !g_str_equal(author_of(a), author_of(b)))
            return false;
    for (; own && original && own != a; own = own->parent, original = original->parent)
        g_hash_table_insert(alike, (void *)own, (void *)original);
    return true;
}

void forks_keep_turns(struct survey *survey, struct activation *activation)
{
    const struct forking *fork = survey->fork;
    const struct activation *original =
        g_hash_table_lookup(fork->source->activations, activation->key);
    const char *name = activation->agent->name;
    if (activation->turn || !original || !is_complete(original) || g_str_equal(name, fork->from) ||
        !g_str_equal(name, original->agent->name) ||
        !g_str_equal(agent_kind(activation->agent), agent_kind(original->agent)) ||
        !ends_same_history(fork->alike, activation->input, original->input))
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
