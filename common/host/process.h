/* process.h - starting troupe's own programs, and what each of them does first. */
#ifndef COMMON_HOST_PROCESS_H
#define COMMON_HOST_PROCESS_H
#include <sys/types.h>

#include "common/base/error.h"

/* A started program finds the descriptors that it was handed from this number on. */
#define PROCESS_FIRST_FD 3

struct process_spec {
    const char *const *argv; /* argv[0] names a program beside this one */
    char *const *environment;
    int log_fd; /* becomes its standard output and error */
    const int *fds;
    int fd_count;
};

/* It runs in its own session, so that a terminal's signals do not reach it, in the root
 * directory. -1 on failure. */
pid_t process_start(const struct process_spec *spec, struct error *err);

/* The path of a program beside this one. Caller frees. */
char *process_sibling(const char *name);
/* Says where troupe's programs are. libtroupe needs this, since its host program is not beside
 * them. The string is borrowed. */
void process_set_directory(const char *directory);

/* Ignores SIGPIPE and SIGXFSZ, fills closed standard descriptors, and hides this process's
 * environment and memory from others of the same user: it may hold keys. */
void process_prepare(void);

/* Blocks the signals in a list that ends with 0, and returns a non-blocking descriptor that reads
 * them. Call it before any thread starts. */
int process_catch_signals(const int *signals);
/* The next signal caught, or 0. */
int process_next_signal(int signal_fd);

/* What to say of one of troupe's programs that died of SIGABRT. libzmq and GLib abort when they run
 * short, after writing the cause to standard error. */
#define PROCESS_ABORTED                                                                            \
    "aborted, perhaps because of too many processes or open files, or too little memory"

/* "exited with status 3", "was killed by SIGKILL". Caller frees. */
char *process_describe_end(int wait_status);
#endif
