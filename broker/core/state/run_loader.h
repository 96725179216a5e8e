/* run_loader.h - builds a run from its records in the journal, at once or a slice at a time. */
#ifndef BROKER_CORE_STATE_RUN_LOADER_H
#define BROKER_CORE_STATE_RUN_LOADER_H
#include "broker/core/state/context.h"

struct run_loader {
    struct run *run; /* NULL until a record has been read; the caller destroys it */
    int64_t seq;     /* of the last record that was read */
    bool may_skip;   /* it may start from a checkpoint */
};

enum load_state { LOAD_DONE, LOAD_UNFINISHED, LOAD_FAILED };

/* Replays further records of the run with that id, or with a NULL id the latest with that key. It
 * stops once they have cost about `bytes_max`. */
enum load_state run_loader_advance(struct core *core, struct run_loader *loader, const char *id,
                                   const char *key, size_t bytes_max, struct error *err);
#endif
