/* checkpoint.h - what lets a long conversation be loaded without replaying all of it.
 *
 * A checkpoint is a record, written between turns, with the totals, timers and settings that later
 * records build on. It holds no transcript. A run is loaded from the latest checkpoint that comes
 * before everything its agent is still sent, and the records since are replayed as usual. So
 * loading takes time in proportion to the agent's context, and not to the conversation.
 *
 * What needs the older records, such as the result's lists or an agent that is handed the
 * conversation, reads them from a second copy of the run: see run_cache_whole. */
#ifndef BROKER_CORE_STATE_CHECKPOINT_H
#define BROKER_CORE_STATE_CHECKPOINT_H
#include "broker/core/state/run.h"

/* The activation that takes a conversation's turns. NULL until it has one. */
struct activation *checkpoint_speaker(const struct run *run);

/* For a conversation between turns. It borrows from the run and the arena. */
struct record_checkpoint checkpoint_describe(const struct run *run, struct arena *arena);

/* The records that a run starts from. `task` and `edit` are those that the checkpoint names. */
struct checkpoint_source {
    struct checkpoint_fact chosen;
    struct record checkpoint, task, edit;
};
/* Takes a run that has applied only its first record to where it stood after the checkpoint. */
bool checkpoint_restore(struct run *run, const struct checkpoint_source *source);

/* False if the run was loaded from a checkpoint, and its agent may be sent what came before. */
bool checkpoint_covers_transcript(const struct run *run);
/* True for a lease from before the checkpoint that the run was loaded from. It has ended, and is
 * not in memory, but its actor may have been cut off before it heard so. */
bool checkpoint_skipped_lease(const struct run *run, int64_t epoch);
#endif
