/* child_run.c - a command that takes all its input at once and runs to its end. */
#include "actors/runtime/child/child.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"

/* A command need not read its input, so a broken pipe only ends the feeding. */
static void feed(struct child *child, struct bytes *input)
{
    ssize_t size = input->size ? write(child_fds(child)->input, input->data, input->size) : 0;
    if (size > 0)
        *input = (struct bytes){(const char *)input->data + size, input->size - (size_t)size};
    if (input->size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
        child_close_input(child);
}

/* False when the command may not go on, with the reason in *end. */
static bool may_wait(int64_t deadline_ms, const struct wait_hook *wait_hook, int *wait_ms,
                     enum child_end *end)
{
    *wait_ms = clock_until_ms(deadline_ms, INT_MAX);
    if (*wait_ms == 0)
        *end = CHILD_TIMED_OUT;
    else if (!wait_hook_poll(wait_hook, wait_ms))
        *end = CHILD_ABANDONED;
    else
        return true;
    return false;
}

/* Waits once, and reads and writes what it can. True when the command has ended. */
static bool exchange(struct child *child, struct bytes *input, int wake_fd, int wait_ms,
                     struct child_result *result)
{
    enum { INPUT, OUTPUT, ERRORS, END, WAKE };
    const struct child_fds *own = child_fds(child);
    struct pollfd fds[] = {
        [INPUT] = {own->input, POLLOUT},  [OUTPUT] = {own->output, POLLIN},
        [ERRORS] = {own->errors, POLLIN}, [END] = {own->end, POLLIN},
        [WAKE] = {wake_fd, POLLIN},
    };
    poll(fds, G_N_ELEMENTS(fds), wait_ms);
    if (fds[INPUT].revents)
        feed(child, input);
    if (fds[OUTPUT].revents)
        child_read_output(child, result->output);
    if (fds[ERRORS].revents)
        child_read_errors(child, result->errors);
    return fds[END].revents != 0;
}

struct child_result child_run(const struct child_spec *spec, struct bytes input,
                              const struct child_limits *limits, const struct wait_hook *wait_hook)
{
    struct child_result result = {
        .end = CHILD_NOT_STARTED,
        .output = capture_create(limits->output_bytes_max),
        .errors = capture_create(limits->errors_bytes_max),
    };
    if (limits->output_so_far)
        *limits->output_so_far = result.output;
    int wait_ms = 0;
    /* Asked first, so that a command that is no longer wanted has no effects. */
    if (!may_wait(limits->deadline_ms, wait_hook, &wait_ms, &result.end))
        return result;
    struct child *child = child_start(spec, limits->merge_errors, &result.why);
    if (!child)
        return result;

    while (!exchange(child, &input, wait_hook_fd(wait_hook), wait_ms, &result)) {
        enum child_end cut_short;
        bool is_full =
            limits->stop_when_full && capture_total(result.output) > limits->output_bytes_max;
        if (!may_wait(is_full ? 0 : limits->deadline_ms, wait_hook, &wait_ms, &cut_short)) {
            child_stop(&child, 0, &result);
            result.end = cut_short;
            return result;
        }
    }
    child_stop(&child, CHILD_TERM_GRACE_MS, &result);
    return result;
}

void child_result_clear(struct child_result *result)
{
    g_clear_pointer(&result->output, capture_destroy);
    g_clear_pointer(&result->errors, capture_destroy);
}

const char *child_result_describe(const struct child_result *result, struct arena *arena)
{
    switch (result->end) {
    case CHILD_EXITED:
        return arena_printf(arena, "exited with status %d", result->code);
    case CHILD_SIGNALLED:
        if (!sigabbrev_np(result->code))
            return arena_printf(arena, "was killed by signal %d", result->code);
        return arena_printf(arena, "was killed by SIG%s", sigabbrev_np(result->code));
    case CHILD_TIMED_OUT:
        return "timed out";
    case CHILD_ABANDONED:
        return "was interrupted";
    case CHILD_NOT_STARTED:
        return arena_printf(arena, "could not start: %s", result->why.text);
    }
    g_assert_not_reached();
}
