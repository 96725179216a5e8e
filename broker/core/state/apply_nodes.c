/* apply_nodes.c - rounds, routes, items and joins. */
#include "broker/core/state/change.h"

#include "broker/core/state/scope.h"

bool apply_round_started(const struct change *change)
{
    const struct record_round *round = &change->record->round_started;
    run_node(change->run, round->node)->rounds = round->round;
    return true;
}

bool apply_repeat_ended(const struct change *change)
{
    run_node(change->run, change->record->repeat_ended.node)->decided = true;
    return true;
}

bool apply_route_taken(const struct change *change)
{
    struct node_state *route = run_node(change->run, change->record->route_taken.node);
    route->decided = true;
    route->label = arena_text(change->run->arena, change->record->route_taken.label);
    return true;
}

bool apply_item_started(const struct change *change)
{
    struct run *run = change->run;
    const struct record_item_started *item = &change->record->item_started;
    const struct message *parent = g_hash_table_lookup(run->conversation.messages, &item->after);
    if (!parent)
        return false;
    struct message *message =
        change_add_message(change, parent, arena_text(run->arena, item->text));
    message->source = PROMPT_ITEM;
    message->item = scope_add_item(run, parent, item);
    run_node(run, item->node)->message = message;
    return true;
}

bool apply_joined(const struct change *change)
{
    struct run *run = change->run;
    const struct record_joined *joined = &change->record->joined;
    const struct message *parent = g_hash_table_lookup(run->conversation.messages, &joined->after);
    const struct message *message =
        g_hash_table_lookup(run->conversation.messages, &joined->message);
    if (!parent || !message)
        return false;
    struct message *copy = change_add_message(change, parent, message->text);
    copy->turn = message->turn;
    copy->source = message->source;
    copy->attachments = message->attachments;
    copy->addressee = message->addressee;
    copy->isolation = message->isolation;
    copy->is_joined = true;
    if (copy->turn)
        copy->turn->depth = copy->depth;
    run_node(run, joined->node)->message = copy;
    return true;
}
