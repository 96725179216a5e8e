/* compaction.h - chooses the next thing to do to a transcript that is too long. No I/O.
 *
 * The choice depends only on the transcript and the room, and a compacted transcript needs nothing
 * more. So an actor that takes over halfway finishes the job, and one that takes over afterwards
 * sends the same request. Sizes are in the bytes of estimate_entry_size. */
#ifndef ACTORS_KINDS_AGENT_COMPACTION_H
#define ACTORS_KINDS_AGENT_COMPACTION_H
#include "common/protocol/types.h"

enum compaction_kind {
    COMPACTION_NONE, /* it fits, or nothing more can be done */
    COMPACTION_SHORTEN,
    COMPACTION_SUMMARISE,
    COMPACTION_DROP,
};

struct compaction {
    enum compaction_kind kind;
    size_t before;     /* it applies to the entries before this index */
    int64_t max_bytes; /* SHORTEN: what each result may keep. With 0 they are blanked */
};

/* The size of all that compaction can change: everything but the pinned messages. */
int64_t compaction_movable_size(struct entry_list entries);
/* The size of the note or summary that stands for the entries that are gone. */
int64_t compaction_note_size(struct entry_list entries);

/* `room` is how large the movable part may be. `was_refused` says that the provider has refused the
 * prompt, so that even a small saving is needed. */
struct compaction compaction_next(struct entry_list entries, int64_t room, bool was_refused);
#endif
