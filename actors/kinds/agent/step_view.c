#include "actors/kinds/agent/step_view.h"

struct step_view step_at(struct entry_list entries, size_t at)
{
    if (!entries.items[at].decision)
        return (struct step_view){0};
    size_t end = at + 1;
    while (end < entries.count && entries.items[end].role == ROLE_TOOL)
        end++;
    return (struct step_view){.decided = &entries.items[at],
                              .results = {&entries.items[at + 1], end - at - 1},
                              .noted = end < entries.count && entries.items[end].note};
}

struct step_view step_latest(struct entry_list entries)
{
    for (size_t i = entries.count; i-- > 0;)
        if (entries.items[i].role != ROLE_TOOL && !entries.items[i].note)
            return step_at(entries, i);
    return (struct step_view){0};
}

const struct action *step_next_action(const struct step_view *step)
{
    if (!step->decided || step->results.count >= step->decided->decision->actions.count)
        return NULL;
    return &step->decided->decision->actions.items[step->results.count];
}

const struct entry *step_ending_result(const struct step_view *step)
{
    EACH (result, step->results)
        if (result->done)
            return result;
    return NULL;
}

bool step_is_shortened(const struct step_view *step)
{
    EACH (result, step->results)
        if (result->shortened)
            return true;
    return false;
}

int count_faulty_steps(struct entry_list entries, int64_t after_id)
{
    int count = 0;
    EACH (entry, entries)
        if (entry->decision && entry->id > after_id)
            count = entry->decision->fault ? count + 1 : 0;
    return count;
}
