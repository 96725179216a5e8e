#include "broker/core/flow/forks.h"

#include "broker/core/flow/isolated.h"
#include "common/base/each.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

static bool is_complete(const struct activation *activation)
{
    return activation->messages.reply && !activation->messages.prompt &&
           !activation->needs_review && !activation_may_wake(activation);
}

static const char *author_of(const struct message *message)
{
    return message->turn ? message->turn->agent->name : "";
}

static bool comes_after(const struct activation *activation, const char *name)
{
    for (const struct message *at = activation->messages.input; at; at = at->parent)
        if (turn_answers_for(at->turn, name))
            return true;
    return false;
}

/* True for work that has begun and not finished, which a fork cannot keep and would do again. That
 * is intended for what follows `from`, unless its outcome is unknown. */
static bool would_be_redone(const struct activation *activation, const char *from)
{
    /* A child's work stands or falls with its parent's. */
    if (activation->parent)
        return activation_has_unknown_outcome(activation);
    return activation->lease_kind == LEASE_TURN && activation->turn && !is_complete(activation) &&
           !g_str_equal(activation->step_agent->name, from) &&
           (activation_has_unknown_outcome(activation) || !comes_after(activation, from));
}

int forks_check(const struct run *source, const struct pipeline *pipeline, const char *from,
                struct error *err)
{
    if (source->replay)
        return error_set(err, "run %s is a replay, which cannot be forked", source->id);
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
    EACH_VALUE (const struct activation, activation, source->flow.activations)
        if (would_be_redone(activation, from))
            return error_set(err,
                             "%s has begun and not finished in run %s, and a fork would do its "
                             "work again; let it finish, or fork from it",
                             activation->agent->name, source->id);
    return 0;
}

static const char *workspace_of(const struct activation *activation)
{
    const GArray *affinities = activation->run->leases.affinities;
    for (guint i = 0; i < affinities->len; i++)
        if (g_str_equal(g_array_index(affinities, struct workspace_affinity, i).agent->name,
                        activation->agent->name))
            return g_array_index(affinities, struct workspace_affinity, i).workspace_id;
    return NULL;
}

/* True if the two conversations are the same, message for message. Pairs that match are remembered,
 * so a long flow is compared only once. */
static bool ends_same_history(GHashTable *alike, const struct message *own,
                              const struct message *original)
{
    const struct message *a = own;
    const struct message *b = original;
    for (; a && b && g_hash_table_lookup(alike, a) != b; a = a->parent, b = b->parent)
        if (a->depth != b->depth || !g_str_equal(a->text, b->text) ||
            !g_str_equal(author_of(a), author_of(b)))
            return false;
    for (; own && original && own != a; own = own->parent, original = original->parent)
        g_hash_table_insert(alike, (void *)own, (void *)original);
    return true;
}

/* After a handoff, the fork's pipeline must still have whoever took over. */
static bool has_every_author(const struct pipeline *pipeline, const struct activation *original)
{
    for (const struct message *at = original->messages.reply; at != original->messages.input;
         at = at->parent)
        if (at->turn && !pipeline_agent(pipeline, at->turn->agent->name))
            return false;
    return true;
}

void forks_keep_turns(struct walk_context *context, struct activation *activation)
{
    const struct fork_source *fork = context->fork;
    const struct activation *original =
        g_hash_table_lookup(fork->source->flow.activations, activation->key);
    const char *name = activation->agent->name;
    if (activation->turn || !original || !is_complete(original) || g_str_equal(name, fork->from) ||
        !g_str_equal(name, original->step_agent->name) ||
        kind_of(activation->agent) != kind_of(original->step_agent) ||
        !has_every_author(context->run->pipeline, original) ||
        !ends_same_history(fork->alike, activation->messages.input, original->messages.input))
        return;
    g_autoptr(GPtrArray) messages = g_ptr_array_new();
    for (const struct message *at = original->messages.reply; at != original->messages.input;
         at = at->parent)
        g_ptr_array_add(messages, (void *)at);
    for (guint i = messages->len; i-- > 0;) {
        const struct message *at = messages->pdata[i];
        struct record record = {.type = RECORD_PROMPT, .prompt = {at->source, at->text}};
        if (at->turn)
            record = (struct record){
                .type = RECORD_TURN_KEPT,
                .turn_kept = {
                    activation->messages.prompt->id, at->text, workspace_of(original),
                    .exit_status = at->turn->exit_status,
                    .by = turn_is_by(at->turn, original->step_agent) ? NULL : at->turn->agent->name,
                    .handoff = at->turn->handed_to}};
        if (at->turn)
            isolated_keep_changes(context->core, activation, &at->turn->changes);
        core_emit_for(context->core, activation, record);
    }
}
