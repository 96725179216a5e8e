/* isolation.h - the state of an `isolated` step, whose participants work in a private copy of the
 * workspace. Its changes are one patch, which their actors keep up to date. */
#ifndef BROKER_CORE_STATE_ISOLATION_H
#define BROKER_CORE_STATE_ISOLATION_H
#include "broker/core/state/run.h"

struct isolation {
    const char *node, *name;
    struct isolation *outer; /* the isolated step around this one, or NULL */
    struct blob_list base;   /* the patches of those around it, as they were when it began */
    struct changes changes;
    bool is_finished;
    const char *worker;   /* that has its copy, or NULL */
    int64_t moves;        /* how often it has come to another worker, and so needed a new copy */
    int64_t moved_at;     /* the epoch of the first lease on that worker */
    int64_t newest_lease; /* the epoch of the latest in its copy */

    /* Not journaled: the actors that work in its copy or are starting to, and their worker. */
    size_t actors;
    struct peer busy_worker;
};

/* The innermost isolated step around the node or activation with that path, or NULL. */
struct isolation *isolation_around(const struct run *run, const char *path);
/* The one in whose copy the activation's actors work. NULL if they use no files. */
struct isolation *isolation_of(const struct activation *activation);
/* The changes so far of the isolated step around the activation, or none. */
struct changes isolation_changes(const struct activation *activation);

/* Notes which worker has the copy. */
void isolation_note_lease(const struct lease *lease);
/* True if the lease has ended, and a later one may work in a new copy that lacks its last changes.
 */
bool isolation_has_superseded(const struct lease *lease);
/* The name of the copy that the step would use on that worker, or with no step an empty name.
 * A copy that was left behind on a worker is out of date, so a name is never used again. */
struct id isolation_copy_name(const struct run *run, const struct isolation *isolation,
                              const char *worker);

struct patch isolation_patch(const struct isolation *isolation);
/* For the participant of an `apply` step, the isolated step that was chosen. Otherwise NULL. */
const struct isolation *isolation_applied_by(const struct activation *activation);
#endif
