#include "actors/kinds/agent/trim.h"

#include "common/pipeline/prompt_size.h"

bool trim_starts_step(const struct entry *entry)
{
    return entry->role != ROLE_TOOL && !entry->note;
}

bool trim_may_cut_at(struct entry_list entries, size_t at)
{
    const struct entry *entry = &entries.items[at];
    /* The broker cuts by id, and a message shares its id with a prompt that follows it. Entries
     * that this actor has added have no id yet. */
    return at > 0 && trim_starts_step(entry) &&
           (entry->id == SHAPE_INT_MAX || entry->id > entry[-1].id);
}

size_t trim_cut_point(struct entry_list entries, double share)
{
    int64_t total = 0;
    EACH (entry, entries)
        total += prompt_entry_bytes(entry);
    size_t cut = 0;
    int64_t dropped = 0;
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        if (dropped && trim_may_cut_at(entries, i)) {
            cut = i;
            if ((double)(total - dropped) <= share * (double)total)
                break;
        }
        if (!entry->pinned)
            dropped += prompt_entry_bytes(entry);
    }
    return cut;
}
