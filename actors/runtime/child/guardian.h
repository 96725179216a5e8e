/* guardian.h - what troupe-guardian and its caller agree on.
 *
 *     troupe-guardian DIRECTORY PROGRAM [ARGUMENT...]
 *
 * The caller starts it in a new session, with every signal blocked and none ignored. The command
 * gets its standard streams and its environment. On the control socket:
 *
 *     caller to guardian   a byte: a guardian_order
 *                          end of file: kill the command and all its descendants
 *     guardian to caller   a report, of which only the first counts
 *                          end of file: the guardian is gone, after its last descendant */
#ifndef ACTORS_RUNTIME_CHILD_GUARDIAN_H
#define ACTORS_RUNTIME_CHILD_GUARDIAN_H

enum guardian_fd {
    GUARDIAN_CONTROL_FD = 3,
    /* The writing end of the command's standard input, which the caller has too. If only the caller
     * had it, then its death would look to the command like the end of a shorter input. */
    GUARDIAN_INPUT_FD,
    GUARDIAN_KEEP_FD, /* optional: held open to the end, and hidden from the command */
    GUARDIAN_FD_COUNT,
};

enum guardian_order {
    GUARDIAN_TERMINATE, /* send SIGTERM to the command's process group */
    GUARDIAN_CLOSE_INPUT,
};

enum guardian_event {
    GUARDIAN_ENDED, /* the code is a wait status; for the rest it is an errno */
    GUARDIAN_NO_SETUP,
    GUARDIAN_NO_PROC,
    GUARDIAN_NO_DIRECTORY,
    GUARDIAN_NO_PROGRAM,
    GUARDIAN_NO_INTERPRETER,
};

struct guardian_report {
    enum guardian_event event;
    int code;
};
#endif
