#include "actors/kinds/agent/broker_tools.h"

#include <inttypes.h>
#include <string.h>

#include "actors/tools/builtin/implementations.h"
#include "common/base/text.h"

static struct action_result failure(const char *why)
{
    return (struct action_result){OUTCOME_FAILED, why};
}

static struct action_result ask_broker(struct lease *lease, struct broker_tool broker_tool,
                                       const char *output)
{
    lease->pending_report.broker_tool = COPY(lease->arena, broker_tool, &broker_tool);
    return (struct action_result){OUTCOME_OK, output};
}

static struct action_result schedule_wakeup(struct lease *lease, const json_t *arguments)
{
    int64_t delay_s = (int64_t)count_argument(arguments, "delay_secs", 1);
    const char *prompt = text_argument(arguments, "prompt", "");
    if (text_is_blank(prompt))
        return failure("The prompt is empty. Say what you should do when you wake.");
    return ask_broker(lease,
                      (struct broker_tool){BROKER_TOOL_WAKEUP, prompt, delay_s * 1000,
                                           text_argument(arguments, "reason", NULL)},
                      arena_printf(lease->arena,
                                   "You will be woken in %" PRId64 " s. End your turn to wait.",
                                   delay_s));
}

/* False if the lease has been taken back. */
static bool inspect(struct lease *lease, const char *job_id, struct msg_jobs *jobs)
{
    struct msg answer = mailbox_ask(
        lease->mailbox, (struct msg){.type = MSG_INSPECT, .inspect = {job_id}}, lease->arena);
    *jobs = answer.jobs;
    return answer.type == MSG_JOBS;
}

static const struct action_result halted = {OUTCOME_UNKNOWN, ""};

static struct action_result run_background(struct lease *lease, const json_t *arguments)
{
    const char *command = text_argument(arguments, "command", "");
    int64_t timeout_s = (int64_t)count_argument(arguments, "timeout_secs", JOB_TIMEOUT_S_DEFAULT);
    struct msg_jobs jobs;
    if (text_is_blank(command))
        return failure("The command is empty.");
    if (strlen(command) > SHELL_COMMAND_BYTES_MAX)
        return failure("The command is too long. Write it to a file and run that.");
    if (!inspect(lease, NULL, &jobs))
        return halted;
    if (jobs.running.count >= JOBS_RUNNING_MAX)
        return failure("You have " G_STRINGIFY(
            JOBS_RUNNING_MAX) " jobs running, which is the most. Wait for one, or cancel one.");
    return ask_broker(
        lease, (struct broker_tool){BROKER_TOOL_START_JOB, command, timeout_s * 1000},
        arena_printf(lease->arena,
                     "Started, with job_id %s. You will be woken when it finishes, so "
                     "there is no need to poll.",
                     jobs.next_id));
}

static struct action_result no_such_job(struct lease *lease, const struct msg_jobs *jobs)
{
    g_autoptr(GString) running = g_string_new(NULL);
    EACH (id, jobs->running)
        g_string_append_printf(running, "%s%s", running->len ? ", " : "", *id);
    return failure(arena_printf(lease->arena, "You have no job with that id. Running now: %s.",
                                running->len ? running->str : "none"));
}

static struct action_result look_at_job(struct lease *lease, const json_t *arguments, bool cancel)
{
    const char *id = text_argument(arguments, "job_id", "");
    struct msg_jobs jobs;
    if (!inspect(lease, id, &jobs))
        return halted;
    if (!jobs.account)
        return no_such_job(lease, &jobs);
    if (!jobs.finished && !cancel)
        return (struct action_result){OUTCOME_OK, jobs.account};
    return ask_broker(lease, (struct broker_tool){BROKER_TOOL_NOTE_JOB, id},
                      jobs.finished ? jobs.account
                                    : arena_printf(lease->arena, "Cancelled %s.", id));
}

static struct action_result check_background(struct lease *lease, const json_t *arguments)
{
    return look_at_job(lease, arguments, false);
}

static struct action_result cancel_background(struct lease *lease, const json_t *arguments)
{
    return look_at_job(lease, arguments, true);
}

broker_tool_runner *broker_tool_for(const struct action *action)
{
    static const struct {
        const char *name;
        broker_tool_runner *run;
    } broker_tools[] = {{"schedule_wakeup", schedule_wakeup},
                        {"run_background", run_background},
                        {"check_background", check_background},
                        {"cancel_background", cancel_background}};
    for (size_t i = 0; i < G_N_ELEMENTS(broker_tools); i++)
        if (g_str_equal(broker_tools[i].name, action->tool))
            return broker_tools[i].run;
    return NULL;
}
