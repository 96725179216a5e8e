#include "actors/kinds/agent/loop.h"

#include <inttypes.h>

#include "actors/kinds/agent/guard/loop_guard.h"
#include "actors/kinds/agent/recorded.h"
#include "actors/kinds/agent/step_view.h"
#include "common/base/clock.h"
#include "common/base/sha256.h"
#include "common/base/text.h"
#include "common/pipeline/gate.h"

#define CORRECTIONS_MAX 3
#define DIGEST_DIGITS 32

/* act, review and decide each return false when the loop is over. `end` then says how the turn
 * ended, or is NULL if the broker wants the lease back. */
struct loop {
    struct lease *lease;
    const struct agent_ops *ops;
    struct loop_guard *guard; /* NULL until there is a step to watch: it is large */
    bool has_put_off_guard;
    const struct turn_end *end;
};

static bool end_with(struct loop *loop, const struct turn_end *end)
{
    loop->end = end;
    return false;
}

static bool is_of_this_turn(const struct loop *loop, const struct step_view *step)
{
    return step->decided && step->decided->id > loop->lease->assignment->turn;
}

static struct action_result with_opening(struct loop *loop, struct action_result result)
{
    result.output =
        arena_printf(loop->lease->arena, "%s%s", outcome_opening(result.outcome), result.output);
    return result;
}

static bool record_result(struct loop *loop, const struct action *action,
                          struct action_result result)
{
    result = with_opening(loop, result);
    return lease_add_result(loop->lease, action, &result);
}

/* Notes a person's edit in the result of an action that has run. False if the result is better left
 * out: with none on record, the action simply runs again when the turn goes on. */
static bool prepare_result(struct loop *loop, const struct action *action, const char *arguments,
                           struct action_result *result)
{
    struct lease *lease = loop->lease;
    if (!g_str_equal(arguments, action->arguments))
        result->output = arena_printf(lease->arena, "[A person changed the arguments to %s]\n%s",
                                      arguments, result->output);
    return result->outcome != OUTCOME_UNKNOWN || !lease->mailbox->halted ||
           !gate_may_repeat(lease->agent, action);
}

/* Actions of one step that run at the same time. */
struct group {
    struct loop *loop;
    struct action_list of_step;
    struct action_grant_list grants;
};

static void report_results(void *context, struct numbered_result_list ended)
{
    const struct group *group = context;
    struct lease *lease = group->loop->lease;
    struct numbered_result *results = arena_new(lease->arena, struct numbered_result, ended.count);
    size_t count = 0;
    EACH (one, ended) {
        const struct action_grant *grant = &group->grants.items[one->action - 1];
        struct action_result result = *one->result;
        if (!prepare_result(group->loop, &group->of_step.items[grant->action - 1], grant->arguments,
                            &result))
            continue;
        result = with_opening(group->loop, result);
        results[count++] =
            (struct numbered_result){grant->action, COPY(lease->arena, action_result, &result)};
    }
    if (count)
        lease_report_results(lease, group->of_step, (struct numbered_result_list){results, count});
}

/* The results enter the transcript later, in order, as the broker gives them back. */
static void run_together(struct group *group)
{
    const struct agent_ops *ops = group->loop->ops;
    size_t count = group->grants.count;
    g_autofree struct action *granted = g_new(struct action, count);
    for (size_t i = 0; i < count; i++) {
        granted[i] = group->of_step.items[group->grants.items[i].action - 1];
        granted[i].arguments = group->grants.items[i].arguments;
    }
    ops->execute_together(ops->self, (struct action_list){granted, count}, report_results, group);
}

static bool run_action(struct loop *loop, const struct step_view *step, const struct action *action)
{
    struct lease *lease = loop->lease;
    size_t number = loop->ops->execute_together ? step->results.count + 1 : 0;
    struct msg_proceed grant;
    if (lease->mailbox->halted || !lease_intend_action(lease, number, &grant))
        return false;
    if (number && grant.together.count) {
        run_together(&(struct group){loop, step->decided->decision->actions, grant.together});
        return true;
    }
    if (grant.is_recorded) {
        lease_add_recorded_result(lease, action, grant.instead);
        return true;
    }
    if (grant.instead)
        return record_result(loop, action, *grant.instead);
    struct action granted = *action;
    granted.arguments = grant.arguments;
    int64_t started_ms = clock_monotonic_ms();
    struct action_result result = loop->ops->execute(loop->ops->self, &granted);
    result.duration_ms = clock_monotonic_ms() - started_ms;
    return prepare_result(loop, action, granted.arguments, &result) &&
           record_result(loop, action, result);
}

static bool act(struct loop *loop)
{
    for (;;) {
        struct step_view step = step_latest(lease_transcript(loop->lease));
        const struct action *action = step_next_action(&step);
        if (!action)
            return true;
        bool goes_on;
        if (step_ending_result(&step))
            goes_on = record_result(loop, action,
                                    (struct action_result){OUTCOME_DENIED, "the turn had ended."});
        else if (action->fault)
            goes_on =
                record_result(loop, action, (struct action_result){OUTCOME_FAILED, action->fault});
        else if (loop->lease->recorded && recorded_step_was_denied(loop->lease))
            goes_on = record_result(loop, action, recorded_result(loop->lease, action));
        else if (clock_monotonic_ms() >= loop->lease->deadline_ms)
            goes_on = end_with(loop, lease_timed_out(loop->lease));
        else
            goes_on = run_action(loop, &step, action);
        if (!goes_on)
            return false;
    }
}

static const struct observation *observations_of(const struct loop *loop,
                                                 const struct step_view *step, struct arena *arena)
{
    const struct agent_ops *ops = loop->ops;
    struct observation *seen = arena_new(arena, struct observation, step->results.count);
    for (size_t i = 0; i < step->results.count; i++) {
        const struct action *action = &step->decided->decision->actions.items[i];
        seen[i].signature = arena_adopt(arena, ops->action_signature(ops->self, action));
        if (ops->action_category)
            seen[i].category = arena_adopt(arena, ops->action_category(ops->self, action));
        seen[i].output = step->results.items[i].text;
    }
    return seen;
}

static enum loop_verdict observe(struct loop *loop, const struct step_view *step)
{
    g_autoptr(Arena) arena = arena_create();
    return loop_guard_observe(loop->guard, observations_of(loop, step, arena), step->results.count);
}

/* The turn's steps for the loop guard, up to and with the latest. Blanked results all look alike,
 * and are no sign of a loop. */
static GArray *steps_so_far(const struct loop *loop, const struct step_view *latest)
{
    struct entry_list entries = lease_transcript(loop->lease);
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(struct step_view));
    for (size_t i = 0; i < entries.count; i++) {
        struct step_view step = step_at(entries, i);
        if (is_of_this_turn(loop, &step) && step.decided != latest->decided &&
            !step.decided->decision->fault && !step_is_shortened(&step))
            g_array_append_val(steps, step);
    }
    return g_array_append_vals(steps, latest, 1);
}

static bool last_may_repeat(const struct loop *loop, const GArray *steps)
{
    g_autoptr(Arena) arena = arena_create();
    struct loop_guard *guard = loop_guard_create();
    bool may_repeat = false;
    for (guint i = steps->len - MIN(steps->len, LOOP_CYCLE_STEPS_MAX + 1); i < steps->len; i++) {
        const struct step_view *step = &g_array_index(steps, struct step_view, i);
        may_repeat =
            loop_guard_skim(guard, observations_of(loop, step, arena), step->results.count);
    }
    loop_guard_destroy(guard);
    return may_repeat;
}

/* An actor that takes over a turn must first give its guard the earlier steps. That is put off for
 * one step if it can be: an agent that waits at each step, for delegates or for a person, is taken
 * over at each step, and would read its whole turn again every time. */
static enum loop_verdict look_for_loop(struct loop *loop, const struct step_view *latest)
{
    if (!loop->guard) {
        g_autoptr(GArray) steps = steps_so_far(loop, latest);
        if (steps->len > 1 && !loop->has_put_off_guard && !last_may_repeat(loop, steps)) {
            loop->has_put_off_guard = true;
            return LOOP_FINE;
        }
        loop->guard = loop_guard_create();
        for (guint i = 0; i + 1 < steps->len; i++)
            observe(loop, &g_array_index(steps, struct step_view, i));
    }
    return observe(loop, latest);
}

static const struct turn_end *with_cause(struct lease *lease, enum cause_kind cause,
                                         const struct turn_end *end)
{
    struct turn_end *typed = COPY(lease->arena, turn_end, end);
    typed->cause = cause;
    return typed;
}

static const struct turn_end *ending_of(struct lease *lease, const struct step_view *step)
{
    const struct reply *reply = step->decided->reply;
    const struct decision *decision = step->decided->decision;
    const struct entry *ending = step_ending_result(step);
    bool is_hopeless =
        count_faulty_steps(lease_transcript(lease), lease->assignment->turn) > CORRECTIONS_MAX;
    if (reply->stop == STOP_LENGTH && (!decision->fault || is_hopeless))
        return lease_failure(lease, FINISH_LENGTH, reply->text,
                             "its reply was cut off at max_tokens (%" PRId64 "); raise max_tokens",
                             lease->model.max_tokens);
    if (reply->stop == STOP_REFUSAL)
        return lease_failure(lease, FINISH_REFUSAL, reply->text, "the model refused%s%s",
                             text_is_blank(reply->text) ? "" : ": ", reply->text);
    if (is_hopeless)
        return with_cause(lease, CAUSE_INVALID_REPLY,
                          lease_failure(lease, FINISH_ERROR, reply->text,
                                        "its reply was still of no use after %d corrections: %s",
                                        CORRECTIONS_MAX, decision->fault));
    if (ending)
        return lease_success(lease, ending->text);
    if (decision->completed)
        return lease_success(lease, decision->answer ? decision->answer : reply->text);
    return NULL;
}

static bool review(struct loop *loop)
{
    struct lease *lease = loop->lease;
    struct step_view step = step_latest(lease_transcript(lease));
    if (!is_of_this_turn(loop, &step))
        return true;
    if ((loop->end = ending_of(lease, &step)))
        return false;
    const struct decision *decision = step.decided->decision;
    enum loop_verdict verdict = decision->fault ? LOOP_FINE : look_for_loop(loop, &step);
    if (verdict == LOOP_STOP)
        return end_with(loop, lease_failure(lease, FINISH_LOOP, "", "it was stopped in a loop: %s",
                                            loop_guard_explain(loop->guard)));
    if (decision->step >= lease->agent->max_steps)
        return end_with(loop,
                        lease_failure(lease, FINISH_MAX_STEPS, "",
                                      "it was not done after %" PRId64 " steps; raise max_steps",
                                      decision->step));
    struct note note = {.loop = verdict == LOOP_WARN};
    if (note.loop)
        note.text = arena_printf(lease->arena, "Warning: you seem to be in a loop. %s",
                                 loop_guard_explain(loop->guard));
    else if (decision->fault)
        note.text = arena_printf(
            lease->arena, "Your reply could not be used: %s\nReply again, with that put right.",
            decision->fault);
    else if (!decision->actions.count)
        note.text = "You took no action and did not complete. Either take an action, or complete "
                    "with your answer.";
    if (note.text && !step.noted)
        lease_add_note(lease, &note);
    return true;
}

static void record_decision(struct loop *loop, struct decide_result *decided, int64_t step)
{
    decided->decision.step = step;
    struct decision *decision = COPY(loop->lease->arena, decision, &decided->decision);
    for (size_t i = 0; i < decision->actions.count; i++) {
        struct action *action = (struct action *)&decision->actions.items[i];
        g_autofree char *signature = loop->ops->action_signature(loop->ops->self, action);
        action->digest =
            arena_bytes(loop->lease->arena, sha256_of_text(signature).text, DIGEST_DIGITS);
    }
    lease_add_decision(loop->lease, decided->reply, decided->usage, decision);
}

static bool decide(struct loop *loop)
{
    struct lease *lease = loop->lease;
    struct step_view latest = step_latest(lease_transcript(lease));
    int64_t step = is_of_this_turn(loop, &latest) ? latest.decided->decision->step + 1 : 1;
    if (clock_monotonic_ms() >= lease->deadline_ms)
        return end_with(loop, lease_timed_out(lease));
    struct decide_result decided = loop->ops->decide(loop->ops->self, step);
    if (decided.kind == DECIDE_FAILED)
        return end_with(loop,
                        with_cause(lease, decided.cause,
                                   lease_failure(lease, FINISH_ERROR, "", "%s", decided.error)));
    if (decided.kind == DECIDE_OK)
        record_decision(loop, &decided, step);
    return decided.kind == DECIDE_OK;
}

/* The reply itself is left out of the transcript, and the same request would end the same way. */
static void explain_cut_reply(struct lease *lease)
{
    const char *text = arena_printf(
        lease->arena,
        "Your last reply was cut off at the limit on output tokens, and was discarded. Reply again "
        "from the start, and finish within %" PRId64 " tokens, any reasoning included.",
        lease->model.max_tokens);
    lease_add_note(lease, &(struct note){text});
}

const struct turn_end *loop_run(struct lease *lease, const struct agent_ops *ops)
{
    struct loop loop = {lease, ops};
    lease_begin_steps(lease);
    if (lease->assignment->follows_cut_reply)
        explain_cut_reply(lease);
    while (act(&loop) && review(&loop) && decide(&loop))
        continue;
    loop_guard_destroy(loop.guard);
    return loop.end;
}
