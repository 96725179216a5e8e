#include "common/pipeline/prompts.h"

#include <inttypes.h>

#include "common/base/text.h"

#define COMMAND_BYTES_SHOWN 200

static const char *describe_end(const struct record_job_finished *end, bool is_cancelled,
                                struct arena *arena)
{
    if (!end)
        return is_cancelled ? "is being cancelled" : "is still running";
    if (end->end == JOB_EXITED)
        return arena_printf(arena, "finished with exit status %" PRId64, end->exit_status.value);
    return end->error ? end->error : job_end_names[end->end];
}

const char *prompt_for_job(const struct record_job_started *start,
                           const struct record_job_finished *end, bool is_cancelled,
                           const char *output, struct arena *arena)
{
    const char *command = start->command;
    size_t shown = text_fit(command, COMMAND_BYTES_SHOWN);
    output = end ? end->output : output;
    return arena_printf(
        arena, "Background job %s %s.\nCommand: %.*s%s\n%s%s", start->job_id,
        describe_end(end, is_cancelled, arena), (int)shown, command, command[shown] ? "..." : "",
        text_is_blank(output) ? "No output." : "Output:\n", text_is_blank(output) ? "" : output);
}

const char *prompt_for_interval(int64_t wall_ms, struct arena *arena)
{
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(wall_ms / 1000);
    return arena_adopt(arena, g_date_time_format(now, "It is %F %T UTC. Do the task again."));
}

const char *prompt_for_item(const char *item, bool is_joined, struct arena *arena)
{
    return arena_printf(arena, "%s\n%s",
                        is_joined ? "For this item:" : "Work on this item only:", item);
}

const char *prompt_for_long_list(size_t count, struct arena *arena)
{
    return arena_printf(arena, "[A list of %zu item%s, left out for its length.]", count,
                        count == 1 ? "" : "s");
}

const char *prompt_for_next_round(void)
{
    return "Go on with the next round.";
}

const char *prompt_for_silence(void)
{
    return "(no output)";
}

const char *prompt_for_trim(int64_t dropped, struct arena *arena)
{
    return arena_printf(arena,
                        "[To fit the context, %" PRId64
                        " earlier messages and tool results were dropped here. The work that they "
                        "did stands. Look again at anything that you still need.]",
                        dropped);
}

const char *prompt_for_blanked_results(int64_t count, struct arena *arena)
{
    return arena_printf(arena,
                        "[To fit the context, %" PRId64 " of the older tool results below %s "
                        "removed. Those calls did run. Look again only at what you still need.]",
                        count, count == 1 ? "was" : "were");
}

const char *prompt_for_summary(const char *summary, const char *gap, struct arena *arena)
{
    return arena_printf(arena,
                        "[To fit the context, the earlier messages and steps were replaced by this "
                        "summary. It is your own record, not a new request. What it lists as done "
                        "stands, so do not do it again. The messages after it are more recent.]\n"
                        "<summary>\n%s\n</summary>%s%s",
                        summary, gap ? "\n" : "", gap ? gap : "");
}

const char *prompt_for_early_end(const char *text, enum finish finish, struct arena *arena)
{
    return arena_printf(arena, "%s%s[This turn ended early: %s.]", text, *text ? "\n" : "",
                        finish_names[finish]);
}

const char *prompt_for_handoff_result(const char *receiver, struct arena *arena)
{
    return arena_printf(arena, "Transferred to %s.", receiver);
}

const char *prompt_for_handoff(const char *text, const char *receiver, struct arena *arena)
{
    bool has_text = !text_is_blank(text);
    return arena_printf(arena, "%s%s[Transferred to %s, who answers from here.]",
                        has_text ? text : "", has_text ? "\n" : "", receiver);
}

const char *prompt_for_delegate_reply(const char *reply)
{
    return text_is_blank(reply) ? prompt_for_silence() : reply;
}

const char *prompt_for_delegation_limit(int64_t most, struct arena *arena)
{
    return arena_printf(arena,
                        "You have delegated %" PRId64 " tasks in this turn, which is the limit. "
                        "Finish with the results that you have.",
                        most);
}

const char *prompt_for_denial(enum denial denial)
{
    static const char *const texts[] = {
        [DENIAL_NO_ACTION] = "There is nothing to run.",
        [DENIAL_ACTOR_DIED] = "The process that was running this call died.",
        [DENIAL_FORBIDDEN] = "The pipeline forbids this tool.",
        [DENIAL_WITHDRAWN] = "The request for approval was withdrawn.",
        [DENIAL_TURN_ENDED] = "The turn ended first.",
        [DENIAL_NO_QUESTION] = "The question is empty.",
        [DENIAL_NO_TASK] = "The task is empty.",
    };
    return texts[denial];
}

const char *prompt_for_declined_question(const char *reason, struct arena *arena)
{
    return arena_printf(arena, "The person declined to answer%s%s", reason ? ": " : ".",
                        reason ? reason : "");
}

const char *prompt_for_rejection(enum approval_kind kind, const char *reason, struct arena *arena)
{
    return arena_printf(arena, "A person rejected this %s%s%s",
                        kind == APPROVAL_PLAN ? "plan" : "call", reason ? ": " : ".",
                        reason ? reason : "");
}
