/* run_cache.h - which runs are in memory, and which of them the flow must advance.
 *
 * A run that has work for actors is always in memory. Any other costs only its row in the index,
 * and is replayed from the journal when a message or a timer needs it. A run that these functions
 * return lives at least until the next flush. */
#ifndef BROKER_CORE_STATE_RUN_CACHE_H
#define BROKER_CORE_STATE_RUN_CACHE_H
#include "broker/core/state/context.h"

void run_cache_init(struct run_cache *cache);
void run_cache_clear(struct run_cache *cache);

/* Finds a run by id, or with a NULL id the latest with that key. *run is NULL if there is none. */
int run_cache_find(struct core *core, const char *id, const char *key, struct run **run,
                   struct error *err);
/* NULL, with the reason, if there is no such run or it cannot be replayed. */
struct run *run_cache_require(struct core *core, const char *id, struct error *err);
/* The same with no reason, for work on many runs, where a damaged one must not stop the rest. */
struct run *run_cache_load(struct core *core, const char *id);
/* Loads every run that the query selects, oldest first. Caller frees the array. */
GPtrArray *run_cache_load_all(struct core *core, struct run_query query);
struct run *run_cache_start(struct core *core, const char *id,
                            const struct record_run_started *submission);

/* The run with all its past, for reading: itself, or a copy if it was loaded from a checkpoint.
 * NULL, with the reason, if its earlier records are damaged. */
const struct run *run_cache_whole(struct core *core, struct run *run, struct error *err);

/* These do a bounded part of the work of run_cache_load and of run_cache_whole. They return false
 * while some is left, and are then to be called again. */
bool run_cache_load_slice(struct core *core, const char *id, struct run **run);
bool run_cache_load_whole_slice(struct core *core, struct run *run);

/* Something has happened that may let the run go on, or make it stop. The lower layers never
 * advance a run themselves: they mark it, and flow_advance_dirty does the rest. */
void run_mark_dirty(struct core *core, struct run *run);
/* The next run that has been marked, or NULL. */
struct run *run_cache_take_dirty(struct core *core);
/* Has the next flush update the run's row in the index, and look at its waiters. */
void run_mark_changed(struct core *core, struct run *run);

/* `has_worker` says whether the scheduler knows the run's private worker. While a run keeps
 * running, its row is not written again for the sake of its turns and cost. */
void run_cache_write_index(struct core *core, struct run *run, bool has_worker);
/* Brings those up to date in a row from the index, which then borrows from the run. */
void run_cache_refresh_row(struct core *core, struct run_row *row, struct arena *arena);
/* Ends a flush: drops from memory the runs that are no longer needed there. */
void run_cache_release(struct core *core);
/* Drops a run that is to be deleted. False if it has been used since the last flush, and so stays.
 */
bool run_cache_forget(struct core *core, const char *id);
/* How many runs are in memory for more than a possible next use. */
int64_t run_cache_count_in_use(const struct core *core);
#endif
