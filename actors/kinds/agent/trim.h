/* trim.h - where to cut a transcript that has grown too long. */
#ifndef ACTORS_KINDS_AGENT_TRIM_H
#define ACTORS_KINDS_AGENT_TRIM_H
#include "common/protocol/types.h"

/* Returns the index of the first entry to keep, so that about `share` of the bytes is left,
 * counting the pinned entries. No step is split, and the latest is always kept. Returns 0 if
 * nothing can be dropped. */
size_t trim_cut_point(struct entry_list entries, double share);
#endif
