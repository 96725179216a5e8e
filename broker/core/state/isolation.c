#include "broker/core/state/isolation.h"

#include <inttypes.h>
#include <string.h>

#include "broker/core/state/change.h"
#include "common/base/each.h"
#include "common/base/sha256.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

struct isolation *isolation_around(const struct run *run, const char *path)
{
    if (!run->flow.isolations->len)
        return NULL;
    g_autofree char *prefix = g_strdup(path);
    for (char *slash; (slash = strrchr(prefix, '/'));) {
        *slash = '\0';
        const struct node_state *node = g_hash_table_lookup(run->flow.nodes, prefix);
        if (node && node->isolation)
            return node->isolation;
    }
    return NULL;
}

struct isolation *isolation_of(const struct activation *activation)
{
    struct isolation *isolation = isolation_around(activation->run, activation->key);
    return isolation && activation->lease_kind != LEASE_NOTIFY &&
                   agent_uses_files(activation->agent) &&
                   !kind_of(activation->agent)->is_self_hosted
               ? isolation
               : NULL;
}

struct changes isolation_changes(const struct activation *activation)
{
    const struct isolation *isolation = isolation_around(activation->run, activation->key);
    return isolation ? isolation->changes : (struct changes){0};
}

void isolation_note_lease(const struct lease *lease)
{
    struct isolation *isolation = isolation_of(lease->turn->activation);
    if (!isolation)
        return;
    isolation->newest_lease = lease->epoch;
    if (g_strcmp0(isolation->worker, lease->worker) == 0)
        return;
    isolation->worker = lease->worker;
    isolation->moves++;
    isolation->moved_at = lease->epoch;
}

bool isolation_has_superseded(const struct lease *lease)
{
    const struct isolation *isolation = lease->held ? NULL : isolation_of(lease->turn->activation);
    return isolation && lease->epoch < isolation->newest_lease;
}

struct id isolation_copy_name(const struct run *run, const struct isolation *isolation,
                              const char *worker)
{
    struct id name = {0};
    if (!isolation)
        return name;
    g_autofree char *text =
        g_strdup_printf("%s %s %" PRId64, run->id, isolation->node,
                        isolation->moves + (g_strcmp0(isolation->worker, worker) != 0));
    struct sha256_text digest = sha256_of_text(text);
    g_strlcpy(name.text, digest.text, sizeof name.text);
    return name;
}

struct patch isolation_patch(const struct isolation *isolation)
{
    return (struct patch){isolation->name, isolation->changes.patch, isolation->is_finished,
                          isolation->outer != NULL};
}

const struct isolation *isolation_applied_by(const struct activation *activation)
{
    const char *slash = strrchr(activation->key, '/');
    if (!activation->agent->applies_patch || !slash)
        return NULL;
    g_autofree char *path = g_strndup(activation->key, (size_t)(slash - activation->key));
    const struct node_state *node = g_hash_table_lookup(activation->run->flow.nodes, path);
    return node ? node->chosen : NULL;
}

static struct blob_list base_within(const struct isolation *outer, struct arena *arena)
{
    struct blob *patches = arena_new(arena, struct blob, outer->base.count + 1);
    size_t count = 0;
    EACH (patch, outer->base)
        patches[count++] = *patch;
    if (outer->changes.patch)
        patches[count++] = *outer->changes.patch;
    return (struct blob_list){patches, count};
}

bool apply_isolated_started(const struct change *change)
{
    struct run *run = change->run;
    const struct record_isolated_started *started = &change->record->isolated_started;
    struct node_state *node = run_node(run, started->node);
    if (node->isolation)
        return false;
    struct isolation *isolation = node->isolation = arena_new(run->arena, struct isolation, 1);
    isolation->node = arena_text(run->arena, started->node);
    isolation->name = arena_text(run->arena, started->name);
    if ((isolation->outer = isolation_around(run, started->node)))
        isolation->base = base_within(isolation->outer, run->arena);
    g_ptr_array_add(run->flow.isolations, isolation);
    return true;
}

bool apply_changes_saved(const struct change *change)
{
    const struct record_changes_saved *saved = &change->record->changes_saved;
    struct isolation *isolation = run_node(change->run, saved->node)->isolation;
    if (!isolation || isolation->is_finished)
        return false;
    isolation->changes =
        (struct changes){saved->version, COPY(change->run->arena, blob, saved->patch)};
    return true;
}

bool apply_isolated_finished(const struct change *change)
{
    struct run *run = change->run;
    const struct record_isolated_finished *end = &change->record->isolated_finished;
    struct node_state *node = run_node(run, end->node);
    const struct message *parent = g_hash_table_lookup(run->conversation.messages, &end->after);
    if (!node->isolation || !parent)
        return false;
    struct message *diff = change_add_message(change, parent, arena_text(run->arena, end->text));
    diff->isolation = node->isolation;
    node->message = diff;
    node->isolation->is_finished = true;
    return true;
}

bool apply_patch_chosen(const struct change *change)
{
    const struct record_patch_chosen *choice = &change->record->patch_chosen;
    const struct isolation *chosen = run_node(change->run, choice->source)->isolation;
    run_node(change->run, choice->node)->chosen = chosen;
    return chosen != NULL;
}
