/* child.h - runs another program under troupe-guardian, so that neither it nor any descendant
 * outlives the call or the calling process. The caller must ignore SIGPIPE. It may have threads,
 * but must not fork without exec while a child runs: the copy would keep the child alive. */
#ifndef ACTORS_RUNTIME_CHILD_CHILD_H
#define ACTORS_RUNTIME_CHILD_CHILD_H
#include "actors/runtime/child/capture.h"
#include "common/base/wait_hook.h"
#include "common/protocol/shape.h"

/* Between SIGTERM and SIGKILL. */
#define CHILD_TERM_GRACE_MS 1000
/* After SIGKILL. A process that cannot be killed (another user's, or one stuck in the kernel) is
 * then left to its guardian, which goes on holding keep_fd. */
#define CHILD_KILL_WAIT_MS 5000

struct child_spec {
    const char *guardian;  /* the path of troupe-guardian */
    struct texts argv;     /* the program is found on PATH, or from the directory if it has a / */
    const char *directory; /* NULL for the caller's */
    struct texts env;      /* names to pass on, beside PATH, HOME, the locale and git's search */
    /* Or -1. The guardian, never the command, holds it open until all descendants are gone. */
    int keep_fd;
};

enum child_end {
    CHILD_EXITED,
    CHILD_SIGNALLED,
    CHILD_TIMED_OUT,
    CHILD_ABANDONED, /* the wait hook said so */
    CHILD_NOT_STARTED,
};

struct child_limits {
    int64_t deadline_ms; /* monotonic */
    size_t output_bytes_max, errors_bytes_max;
    bool merge_errors; /* standard error goes into the output */
    /* Stop the command, as CHILD_TIMED_OUT, once its output passes the limit. This is for output
     * that is of no use unless it is whole. */
    bool stop_when_full;
    const struct capture **output_so_far; /* if given, it is set for the wait hook to read */
};

struct child_result {
    enum child_end end;
    int code; /* the exit status or the signal */
    struct capture *output, *errors;
    struct error why; /* for CHILD_NOT_STARTED */
};

/* Runs a command to its end, which is also the end of whatever it left in the background. Both
 * captures are always set; release them with child_result_clear. */
struct child_result child_run(const struct child_spec *spec, struct bytes input,
                              const struct child_limits *limits, const struct wait_hook *wait_hook);
void child_result_clear(struct child_result *result);

/* What follows the command's name in a sentence: "exited with status 3", "timed out". */
const char *child_result_describe(const struct child_result *result, struct arena *arena);

/* The lower-level interface, for a long-lived child. */
struct child;

/* The child owns these: poll, read and write them, but do not close them. None blocks. A closed one
 * is -1, which poll skips. */
struct child_fds {
    int input, output, errors;
    int end; /* only to poll: readable once the command has ended or has failed to start */
};

/* Does not wait for the command: child_stop tells of a missing program or directory. */
struct child *child_start(const struct child_spec *spec, bool merge_errors, struct error *err);
const struct child_fds *child_fds(const struct child *child);
void child_close_input(struct child *child);

/* One read into the capture, or into nothing if that is NULL. Closes the pipe at its end. */
void child_read_output(struct child *child, struct capture *capture);
void child_read_errors(struct child *child, struct capture *capture);

/* Closes the input, and if the command has not ended within grace_ms sends SIGTERM, then SIGKILL.
 * With no grace the input stays open, so that a part of it is not taken for the whole. Sets end,
 * code and why; what was still unread goes to those of result's captures that are not NULL. Frees
 * the child. */
void child_stop(struct child **owned, int grace_ms, struct child_result *result);
#endif
