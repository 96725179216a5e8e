/* places.c - rounds, routes, items and joins. */
#include "broker/core/run/change.h"

bool apply_round_started(const struct change *change)
{
    const struct record_round *round = &change->record->round_started;
    run_place(change->run, round->node)->rounds = round->round;
    return true;
}

bool apply_repeat_ended(const struct change *change)
{
    run_place(change->run, change->record->repeat_ended.node)->decided = true;
    return true;
}

bool apply_route_taken(const struct change *change)
{
    struct place *route = run_place(change->run, change->record->route_taken.node);
    route->decided = true;
    route->label = arena_text(change->run->arena, change->record->route_taken.label);
    return true;
}

bool apply_item_started(const struct change *change)
{
    struct run *run = change->run;
    const struct record_item_started *item = &change->record->item_started;
    const struct utterance *parent = g_hash_table_lookup(run->utterances, &item->after);
    if (!parent)
        return false;
    struct utterance *said = change_say(change, parent, arena_text(run->arena, item->text));
    said->source = PROMPT_ITEM;
    run_place(run, item->node)->said = said;
    return true;
}

bool apply_joined(const struct change *change)
{
    struct run *run = change->run;
    const struct record_joined *joined = &change->record->joined;
    const struct utterance *parent = g_hash_table_lookup(run->utterances, &joined->after);
    const struct utterance *message = g_hash_table_lookup(run->utterances, &joined->message);
    if (!parent || !message)
        return false;
    struct utterance *copy = change_say(change, parent, message->text);
    copy->turn = message->turn;
    copy->source = message->source;
    copy->addressee = message->addressee;
    copy->is_joined = true;
    if (copy->turn)
        copy->turn->depth = copy->depth;
    run_place(run, joined->node)->said = copy;
    return true;
}
