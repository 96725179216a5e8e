#include "actors/kinds/job/job.h"

#include <string.h>

#include "actors/tools/sandbox/confine.h"
#include "common/base/clock.h"

#define PROGRESS_MS 250

/* A wait hook that also tells the broker what the job has printed so far. */
struct progress {
    struct lease *lease;
    const struct capture *output;
    size_t told_bytes;
    int64_t due_ms;
};

static bool on_poll(void *context, int *wait_ms)
{
    struct progress *progress = context;
    struct lease *lease = progress->lease;
    bool has_unreported =
        progress->output && capture_total(progress->output) != progress->told_bytes;
    if (has_unreported && clock_monotonic_ms() >= progress->due_ms) {
        g_autofree char *text = capture_text(progress->output, lease->secrets);
        g_autofree char *settled =
            g_strndup(text, secrets_settled_bytes(lease->secrets, text, strlen(text)));
        mailbox_tell(lease->mailbox, (struct msg){.type = MSG_PROGRESS, .progress = {settled}});
        progress->told_bytes = capture_total(progress->output);
        progress->due_ms = clock_monotonic_ms() + PROGRESS_MS;
    } else if (has_unreported) {
        *wait_ms = clock_until_ms(progress->due_ms, *wait_ms);
    }
    return wait_hook_poll(&lease->wait_hook, wait_ms);
}

static struct turn_end conclude(struct lease *lease, const struct child_result *result)
{
    const char *output = arena_adopt(lease->arena, capture_text(result->output, lease->secrets));
    if (result->end == CHILD_EXITED)
        return (struct turn_end){FINISH_DONE, output, .exit_status = known_int(result->code)};
    if (result->end == CHILD_TIMED_OUT)
        return *lease_failure(lease, FINISH_ERROR, output, "timed out after %g s and was stopped",
                              (double)lease->agent->timeout_ms / 1000);
    return *lease_failure(lease, result->end == CHILD_ABANDONED ? FINISH_INTERRUPTED : FINISH_ERROR,
                          output, "%s", child_result_describe(result, lease->arena));
}

const struct turn_end *job_run(struct lease *lease)
{
    const struct command *command = lease->agent->command;
    if (!lease_intend(lease, &(struct msg_proceed){0}))
        return NULL;
    struct progress progress = {lease};
    struct wait_hook wait_hook = {lease->wait_hook.fd, on_poll, &progress};
    struct tool_context tool_context = lease_tool_context(lease);
    tool_context.wait_hook = &wait_hook;
    struct child_limits limits = {.deadline_ms = lease->deadline_ms,
                                  .output_bytes_max = TOOL_OUTPUT_BYTES_MAX,
                                  .errors_bytes_max = KIB,
                                  .merge_errors = true,
                                  .output_so_far = &progress.output};
    struct child_result result = confined_run(&tool_context, command->sandbox, command->argv,
                                              command->env, (struct bytes){0}, &limits);
    struct turn_end end = conclude(lease, &result);
    child_result_clear(&result);
    return COPY(lease->arena, turn_end, &end);
}
