#include "broker/core/flow/checkpoints.h"

#include "broker/core/state/checkpoint.h"
#include "broker/core/state/transcript.h"

/* A checkpoint is the size of a few small records, and this many replay in under a millisecond. */
#define CHECKPOINT_RECORDS 256
/* An actor that was cut off may yet say what its call used, which a checkpoint would rule out. By
 * this time its worker has long since ended it. */
#define LOST_CALL_MS 600000

/* True if nothing is under way that a checkpoint could not describe. */
static bool is_between_turns(const struct run *run)
{
    const struct activation *speaker = checkpoint_speaker(run);
    return speaker && speaker->turn && !speaker->messages.prompt && !run->lifecycle.stopped &&
           !run->lifecycle.stopping && !run->lifecycle.failure && !run_has_actors_at_work(run) &&
           !run->flow.closing->len && !run->approvals.pending->len &&
           !run->background.activations->len && !run->background.unannounced->len;
}

/* A replay, a run that is found by its key and one with patches all need their whole past. */
static bool can_be_loaded_in_part(const struct run *run)
{
    return run_is_conversation(run) && !run->replay && !run->submission->key &&
           !run->flow.isolations->len;
}

static void choose_start(struct core *core, const struct run *run)
{
    const struct run *fullest = run_fullest(run);
    const struct activation *speaker = checkpoint_speaker(fullest);
    int64_t needed = transcript_first_needed(speaker);
    const struct checkpoint_mark *mark = fullest->checkpoints.latest;
    while (mark && mark->run_seq >= needed)
        mark = mark->earlier;
    struct checkpoint_fact chosen = {mark ? mark->seq : 0, speaker->agent->name, run->run_seq};
    core_put_fact(core, FACT_CHECKPOINT, run->id, run, checkpoint_fact_shape(),
                  mark ? &chosen : NULL);
}

void checkpoints_write_if_due(struct core *core, struct run *run)
{
    const struct run_checkpoints *checkpoints = &run->checkpoints;
    int64_t records = run->run_seq - (checkpoints->latest ? checkpoints->latest->run_seq : 0);
    int64_t interval = core->settings.checkpoint_records;
    bool awaits_late_report = g_hash_table_size(run->account.calls) &&
                              core->now.wall_ms - checkpoints->call_lost_ms < LOST_CALL_MS;
    if (records < (interval ? interval : CHECKPOINT_RECORDS) || !can_be_loaded_in_part(run) ||
        !is_between_turns(run) || awaits_late_report)
        return;
    g_autoptr(Arena) arena = arena_create();
    core_emit_for(
        core, checkpoint_speaker(run),
        (struct record){.type = RECORD_CHECKPOINT, .checkpoint = checkpoint_describe(run, arena)});
    choose_start(core, run);
}
