/* trim.h - where to cut a transcript that has grown too long. */
#ifndef ACTORS_KINDS_AGENT_TRIM_H
#define ACTORS_KINDS_AGENT_TRIM_H
#include "common/protocol/types.h"

/* The number of the first entry to keep so that, with the pinned ones, about `share` of the bytes
 * is left. No step is split, and the latest is always kept. 0 if nothing can go. */
size_t trim_cut_point(struct entry_list entries, double share);
#endif
