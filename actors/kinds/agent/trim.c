#include "actors/kinds/agent/trim.h"

#include "actors/kinds/agent/estimate.h"

static bool starts_something(const struct entry *entry)
{
    return entry->role != ROLE_TOOL && !entry->note;
}

size_t trim_cut_point(struct entry_list entries, double share)
{
    int64_t total = 0;
    EACH (entry, entries)
        total += estimate_entry_bytes(entry);
    size_t cut = 0;
    int64_t dropped = 0;
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        if (dropped && starts_something(entry)) {
            cut = i;
            if ((double)(total - dropped) <= share * (double)total)
                break;
        }
        if (!entry->pinned)
            dropped += estimate_entry_bytes(entry);
    }
    return cut;
}
