#include "actors/kinds/agent/compaction.h"

#include <string.h>

#include "actors/kinds/agent/estimate.h"
#include "actors/kinds/agent/trim.h"
#include "common/pipeline/shortening.h"

/* No summary is shorter than this much transcript, so none is paid for. */
#define SUMMARISED_BYTES_MIN 600
#define RESULT_BYTES_MIN 256

static bool is_movable(const struct entry *entry)
{
    return !entry->pinned || entry->note;
}

static struct entry_list slice(struct entry_list entries, size_t from, size_t to)
{
    return (struct entry_list){entries.items + from, to - from};
}

int64_t compaction_movable_size(struct entry_list entries)
{
    int64_t size = 0;
    EACH (entry, entries)
        size += is_movable(entry) ? estimate_entry_size(entry) : 0;
    return size;
}

int64_t compaction_note_size(struct entry_list entries)
{
    EACH (entry, entries)
        if (entry->pinned && entry->note)
            return estimate_entry_size(entry);
    return 0;
}

static size_t latest_step_start(struct entry_list entries)
{
    size_t at = entries.count;
    while (at > 0 && !trim_starts_step(&entries.items[--at]))
        continue;
    return at;
}

/* The least that is saved by shortening the entry to that many bytes. */
static int64_t saving(const struct entry *entry, int64_t max_bytes)
{
    if (!shortening_changes(entry, max_bytes))
        return 0;
    struct entry emptied = *entry;
    emptied.text = "";
    emptied.attachments.count = max_bytes ? entry->attachments.count : 0;
    int64_t left = estimate_entry_size(&emptied) + shortening_bytes_at_most(max_bytes);
    return MAX(estimate_entry_size(entry) - left, 0);
}

static int64_t total_saving(struct entry_list entries, int64_t max_bytes)
{
    int64_t total = 0;
    EACH (entry, entries)
        total += saving(entry, max_bytes);
    return total;
}

/* Blanks the fewest of the oldest results that save `excess`, if all of them would. */
static struct compaction blank_oldest(struct entry_list old, int64_t excess)
{
    for (size_t i = 0; i < old.count; i++)
        if ((excess -= saving(&old.items[i], 0)) <= 0)
            return (struct compaction){COMPACTION_SHORTEN, i + 1};
    return (struct compaction){COMPACTION_NONE};
}

/* Replaces whole steps, from the oldest, until at most `kept_max` is left before the latest. */
static struct compaction replace_oldest(struct entry_list entries, size_t latest, int64_t kept_max,
                                        bool was_refused)
{
    int64_t old = compaction_movable_size(slice(entries, 0, latest));
    int64_t kept = old - compaction_note_size(entries);
    int64_t replaced = 0;
    struct compaction choice = {COMPACTION_NONE};
    for (size_t i = 0; i <= latest; i++) {
        if (replaced && trim_may_cut_at(entries, i)) {
            bool is_worth_a_call = replaced >= SUMMARISED_BYTES_MIN;
            if (is_worth_a_call || was_refused)
                choice = (struct compaction){
                    is_worth_a_call ? COMPACTION_SUMMARISE : COMPACTION_DROP, i};
            if (is_worth_a_call && kept - replaced <= kept_max)
                break;
        }
        replaced += entries.items[i].pinned ? 0 : estimate_entry_size(&entries.items[i]);
    }
    return choice;
}

/* Gives each result of the latest step the same limit, so that the short ones stay whole. */
static struct compaction shorten_latest(struct entry_list entries, size_t latest, int64_t excess,
                                        int64_t room, bool was_refused)
{
    struct entry_list step = slice(entries, latest, entries.count);
    /* When the model's own reply is what does not fit, it must still be able to read the results.
     */
    int64_t most = total_saving(step, RESULT_BYTES_MIN);
    excess = MIN(excess, was_refused ? most : most - room / 4);
    if (excess <= 0) {
        /* Images and PDFs cannot be cut, so they are the last to go. */
        bool has_files = false;
        EACH (entry, step)
            has_files |= entry->role == ROLE_TOOL && entry->attachments.count;
        return (struct compaction){was_refused && has_files ? COMPACTION_SHORTEN : COMPACTION_NONE,
                                   entries.count};
    }
    int64_t low = RESULT_BYTES_MIN;
    int64_t high = compaction_movable_size(step);
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(total_saving(step, middle) >= excess ? &low : &high) = middle;
    }
    return (struct compaction){COMPACTION_SHORTEN, entries.count, low};
}

struct compaction compaction_next(struct entry_list entries, int64_t room, bool was_refused)
{
    if (!entries.count)
        return (struct compaction){COMPACTION_NONE};
    g_assert(entries.items);
    size_t latest = latest_step_start(entries);
    int64_t size = compaction_movable_size(entries);
    int64_t old = compaction_movable_size(slice(entries, 0, latest));
    /* Every change costs the provider's cache, so half of the room is freed at once. A large latest
     * step does not push out all that came before it. */
    int64_t old_max = MAX(room / 2 - (size - old), room / 4);
    struct compaction choice = {COMPACTION_NONE};
    if (old > old_max)
        choice = blank_oldest(slice(entries, 0, latest), old - old_max);
    if (old > old_max && !choice.kind)
        choice = replace_oldest(entries, latest, old_max / 2, was_refused);
    if (size > room && !choice.kind)
        choice = shorten_latest(entries, latest, size - room, room, was_refused);
    return choice;
}
