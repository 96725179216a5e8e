#include "broker/core/state/run_loader.h"

#include "broker/core/state/checkpoint.h"
#include "common/base/limits.h"

/* However small a record is, it takes about as long to replay as this much text. */
#define RECORD_COST_BYTES KIB

struct reading {
    struct core *core;
    struct run_loader *loader;
    size_t bytes_left;
    enum load_state state;
    struct error *err;
};

/* True just after the first record of a conversation. */
static bool should_try_checkpoint(const struct run_loader *loader)
{
    return loader->may_skip && loader->run && loader->run->run_seq == 1 &&
           run_is_conversation(loader->run);
}

static bool replay_record(void *context, struct bytes packed)
{
    struct reading *reading = context;
    struct run_loader *loader = reading->loader;
    struct pipeline_cache *pipelines = reading->core->runs.pipelines;
    struct sharing sharing = pipeline_cache_sharing(pipelines);
    g_autoptr(Arena) arena = arena_create();
    struct record record;
    reading->state = LOAD_FAILED;
    if (record_unpack_sharing(packed, &sharing, &record, arena, reading->err) < 0)
        return false;
    if (!loader->run)
        loader->run = run_create(record.run, pipelines);
    if (run_apply(loader->run, &record, reading->err) < 0)
        return false;
    loader->seq = record.seq;
    reading->bytes_left -= MIN(reading->bytes_left, packed.size + RECORD_COST_BYTES);
    bool goes_on = reading->bytes_left && !should_try_checkpoint(loader);
    reading->state = goes_on ? LOAD_DONE : LOAD_UNFINISHED;
    return goes_on;
}

struct single_reading {
    struct record *record;
    struct arena *arena;
};

static bool take_first(void *context, struct bytes packed)
{
    struct single_reading *reading = context;
    if (record_unpack(packed, reading->record, reading->arena, &(struct error){0}) < 0)
        reading->record->type = RECORD_NONE;
    return false;
}

/* It has no type if it cannot be read, or if seq is 0. */
static struct record read_record(struct core *core, const struct run *run, int64_t seq,
                                 struct arena *arena)
{
    struct record record = {0};
    if (seq)
        core->effects.read_records(core->effects.context,
                                   &(struct record_query){.run = run->id, .after_seq = seq - 1},
                                   take_first, &(struct single_reading){&record, arena});
    return record.seq == seq ? record : (struct record){0};
}

/* False if the run has a checkpoint to start from, and that cannot be used. */
static bool skip_to_checkpoint(struct core *core, struct run_loader *loader)
{
    g_autoptr(Arena) arena = arena_create();
    struct run *run = loader->run;
    struct checkpoint_source source = {0};
    loader->may_skip = false;
    if (!core_get_fact(core, FACT_CHECKPOINT, run->id, checkpoint_fact_shape(), &source.chosen,
                       arena))
        return true;
    source.checkpoint = read_record(core, run, source.chosen.seq, arena);
    if (source.checkpoint.type == RECORD_CHECKPOINT) {
        source.task = read_record(core, run, source.checkpoint.checkpoint.task_seq, arena);
        source.edit = read_record(core, run, source.checkpoint.checkpoint.edit_seq, arena);
    }
    loader->seq = source.chosen.seq;
    return checkpoint_restore(run, &source);
}

static void start_again_whole(struct run_loader *loader)
{
    run_destroy(loader->run);
    *loader = (struct run_loader){0};
}

enum load_state run_loader_advance(struct core *core, struct run_loader *loader, const char *id,
                                   const char *key, size_t bytes_max, struct error *err)
{
    struct reading reading = {core, loader, bytes_max, .err = err};
    for (;;) {
        reading.state = LOAD_DONE;
        core->effects.read_records(core->effects.context,
                                   &(struct record_query){id, key, loader->seq}, replay_record,
                                   &reading);
        const struct run *run = loader->run;
        if (reading.state == LOAD_UNFINISHED && should_try_checkpoint(loader)) {
            if (!skip_to_checkpoint(core, loader))
                start_again_whole(loader);
        } else if (reading.state != LOAD_UNFINISHED && run && run->skipped.run_seq &&
                   (reading.state == LOAD_FAILED || !checkpoint_covers_transcript(run))) {
            /* A checkpoint only saves time: the records before it are all still there. */
            start_again_whole(loader);
        } else {
            return reading.state;
        }
    }
}
