/* shortening.h - how a tool's result is blanked or cut to fit a model's context. The broker does
 * it, and the actor works out from the same rules what it will save. */
#ifndef COMMON_PIPELINE_SHORTENING_H
#define COMMON_PIPELINE_SHORTENING_H
#include "common/protocol/types.h"

/* The longest text that a limit of `max_bytes` leaves, with its note. A limit of 0 blanks. */
int64_t shortening_bytes_at_most(int64_t max_bytes);
/* False unless the entry is a result that this limit makes smaller. */
bool shortening_changes(const struct entry *entry, int64_t max_bytes);
/* A result that is cut keeps its attachments, and one that is blanked does not. */
void shortening_apply(struct entry *entry, int64_t max_bytes, struct arena *arena);

/* The text itself if it is short enough; otherwise its start, a note and its end. */
const char *shortening_cut_middle(const char *text, int64_t max_bytes, struct arena *arena);
#endif
