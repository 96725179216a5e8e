#include "broker/core/state/change.h"

#include "broker/core/state/isolation.h"
#include "common/base/each.h"
#include "common/pipeline/kinds.h"

struct message *change_add_message(const struct change *change, const struct message *parent,
                                   const char *text)
{
    struct run *run = change->run;
    struct message *message = arena_new(run->arena, struct message, 1);
    *message = (struct message){.id = change->record->run_seq,
                                .parent = parent,
                                .depth = parent ? parent->depth + 1 : 1,
                                .text = text};
    message->root = parent ? parent->root : message;
    message->item = parent ? parent->item : NULL;
    g_hash_table_insert(run->conversation.messages, &message->id, message);
    if (!run->conversation.task || message->root == run->conversation.task)
        run->conversation.latest = message;
    return message;
}

void change_add_entry(const struct change *change, struct entry entry)
{
    entry.id = change->record->run_seq;
    g_ptr_array_add(change->turn->entries, COPY(change->run->arena, entry, &entry));
    change->activation->trouble.deaths = 0;
}

struct entry *turn_last_reply(const struct turn *turn)
{
    struct entry *last = turn->entries->len ? turn->entries->pdata[turn->entries->len - 1] : NULL;
    return last && last->role == ROLE_ASSISTANT ? last : NULL;
}

void lease_set_ended(struct lease *lease)
{
    if (!lease || !lease->held)
        return;
    struct turn *turn = lease->turn;
    lease->held = false;
    turn->activation->run->leases.held[turn->activation->lease_kind]--;
    /* The Claude Code process that it was granted to has ended, or is past that call. */
    turn->permit = NULL;
}

void change_begin_lease(const struct change *change, struct turn *turn, struct record_leased leased)
{
    struct run *run = change->run;
    lease_set_ended(turn->lease);
    turn->lease = arena_new(run->arena, struct lease, 1);
    *turn->lease = (struct lease){.epoch = change->record->run_seq,
                                  .turn = turn,
                                  .actor = arena_text(run->arena, leased.actor),
                                  .worker = run->worker,
                                  .pid = change->record->pid,
                                  .held = true};
    if (leased.location) {
        turn->lease->worker = arena_text(run->arena, leased.location->worker);
        turn->lease->workspace_id = arena_text(run->arena, leased.location->workspace_id);
    }
    isolation_note_lease(turn->lease);
    g_hash_table_insert(run->leases.by_epoch, &turn->lease->epoch, turn->lease);
    run->leases.held[turn->activation->lease_kind]++;
}

struct turn *change_begin_turn(const struct change *change, struct record_leased leased)
{
    struct turn *turn = arena_new(change->run->arena, struct turn, 1);
    *turn = (struct turn){.id = change->record->run_seq,
                          .activation = change->activation,
                          .agent = change->activation->agent,
                          .entries = g_ptr_array_new(),
                          .text = ""};
    g_ptr_array_add(change->run->flow.turns, turn);
    change->activation->turn = turn;
    change_begin_lease(change, turn, leased);
    return turn;
}

void activation_set_affinity(const struct activation *activation, const char *workspace_id)
{
    GArray *affinities = activation->run->leases.affinities;
    struct workspace_affinity affinity = {activation->agent, workspace_id};
    /* Isolated work leaves the workspace as it was, and can go on wherever its patch applies. */
    if (!workspace_id || activation->lease_kind != LEASE_TURN || isolation_of(activation) ||
        kind_of(activation->agent)->is_self_hosted)
        return;
    for (guint i = 0; i < affinities->len; i++)
        if (g_str_equal(g_array_index(affinities, struct workspace_affinity, i).agent->name,
                        affinity.agent->name))
            return;
    g_array_append_val(affinities, affinity);
}

void job_set_noted(struct job *job)
{
    if (g_ptr_array_remove(job->owner->run->background.unannounced, job))
        job->owner->jobs.unannounced--;
    job->noted = true;
}

static void close_tree(struct activation *activation)
{
    if (activation->is_closed || activation->lease_kind != LEASE_TURN)
        return;
    activation->is_closed = true;
    g_ptr_array_add(activation->run->flow.closing, activation);
    for (struct activation *child = activation->first_child; child; child = child->next_sibling)
        close_tree(child);
}

void activation_close(struct activation *activation)
{
    close_tree(activation);
    EACH_IN (const struct activation, background, activation->run->background.activations)
        if (background->job && background->job->owner->is_closed)
            job_set_noted(background->job);
}
