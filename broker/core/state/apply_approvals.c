/* apply_approvals.c - requests to a person, and their answers. */
#include "broker/core/state/change.h"

/* Notes which actions of the latest decision the request is for. */
static bool bind_to_actions(struct approval *approval, struct progress *progress)
{
    size_t first = (size_t)approval->request->first;
    size_t end = first + (size_t)approval->request->count;
    if (!progress->decision || end > progress->decision->actions.count)
        return false;
    /* A plan covers only the calls that it shows: an edit may allow one that was denied. */
    struct planned_call_list shown = approval->request->calls;
    for (size_t i = first, next = 0; i < end; i++) {
        const struct action *action = &progress->decision->actions.items[i];
        bool is_shown = next < shown.count && g_str_equal(shown.items[next].call_id, action->id) &&
                        g_str_equal(shown.items[next].tool, action->tool) &&
                        g_str_equal(shown.items[next].arguments, action->arguments);
        next += is_shown;
        if (approval->request->kind == APPROVAL_QUESTION)
            progress->actions[i].question = approval;
        else if (is_shown || approval->request->kind != APPROVAL_PLAN)
            progress->actions[i].approval = approval;
    }
    return true;
}

bool apply_approval_requested(const struct change *change)
{
    struct run *run = change->run;
    struct approval *approval = arena_new(run->arena, struct approval, 1);
    *approval = (struct approval){
        COPY(run->arena, record_approval_requested, &change->record->approval_requested),
        change->activation, change->record->time, change->record->seq};
    const struct record_approval_requested *request = approval->request;
    if (request->count && !bind_to_actions(approval, &change->turn->progress))
        return false;
    if (request->elicitation)
        change->turn->server_question = approval;
    else if (!request->count && request->call_id)
        change->turn->permit = approval;
    g_hash_table_insert(run->approvals.by_id, (char *)request->id, approval);
    g_ptr_array_add(run->approvals.pending, approval);
    change->activation->pending_approvals++;
    return true;
}

static struct approval *close_approval(struct run *run, const char *id)
{
    struct approval *approval = g_hash_table_lookup(run->approvals.by_id, id);
    if (!approval || !g_ptr_array_remove(run->approvals.pending, approval))
        return NULL;
    approval->activation->pending_approvals--;
    return approval;
}

bool apply_approval_answered(const struct change *change)
{
    const struct record_approval_answered *answer = &change->record->approval_answered;
    struct approval *approval = close_approval(change->run, answer->id);
    if (!approval)
        return false;
    approval->answer = COPY(change->run->arena, record_approval_answered, answer);
    if (approval->request->kind == APPROVAL_REPLY && answer->verdict == VERDICT_APPROVE)
        approval->activation->needs_review = false;
    return true;
}

bool apply_approval_voided(const struct change *change)
{
    struct approval *approval = close_approval(change->run, change->record->approval_voided.id);
    if (!approval)
        return false;
    approval->voided = true;
    if (approval->activation->turn->permit == approval)
        approval->activation->turn->permit = NULL;
    return true;
}
