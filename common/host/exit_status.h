/* exit_status.h - the documented exit statuses of `troupe`, and of the programs that it becomes. */
#ifndef COMMON_HOST_EXIT_STATUS_H
#define COMMON_HOST_EXIT_STATUS_H

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_BUDGET = 3,
    EXIT_WAITING = 4,
    EXIT_INTERRUPTED = 130,
};
#endif
