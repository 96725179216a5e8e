/* trim.h - where to cut a transcript that has grown too long. */
#ifndef ACTORS_KINDS_AGENT_TRIM_H
#define ACTORS_KINDS_AGENT_TRIM_H
#include "common/protocol/types.h"

/* True for a message or a reply; false for the results and notes that follow one. */
bool trim_starts_step(const struct entry *entry);
/* True if the entries before that index can go while the rest stay. */
bool trim_may_cut_at(struct entry_list entries, size_t at);

/* Returns the index of the first entry to keep, so that about `share` of the bytes is left,
 * counting the pinned entries. No step is split, and the latest is always kept. Returns 0 if
 * nothing can be dropped. */
size_t trim_cut_point(struct entry_list entries, double share);
#endif
