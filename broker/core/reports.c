/* An actor has one report open at a time and repeats it until it is answered. What a report tells
 * is recorded once, since the records carry its id. What it asks is answered from the run's
 * state, so a repeat gets the same answer, even from a restarted broker. */
#include "broker/core/reports.h"

#include <string.h>

#include "broker/core/actions.h"
#include "broker/core/admission.h"
#include "broker/core/advance.h"
#include "broker/core/approvals.h"
#include "broker/core/calls.h"
#include "broker/core/errands.h"
#include "broker/core/placement.h"
#include "broker/core/runs.h"
#include "broker/core/transcript.h"
#include "broker/core/turns.h"
#include "common/base/limits.h"
#include "common/base/text.h"

/* NULL unless the message names a lease that was given to its sender. */
static struct lease *lease_of(const struct run *run, const char *peer, const struct msg *msg)
{
    struct lease *lease = run ? g_hash_table_lookup(run->leases, &msg->lease) : NULL;
    return lease && strcmp(lease->actor, peer) == 0 ? lease : NULL;
}

/* A lease that has ended may still deliver what it holds, until a successor starts. */
static bool may_deliver(const struct lease *lease)
{
    const struct turn *turn = lease->turn;
    enum run_status stopped = turn->activation->run->stopped;
    return turn->activation->turn == turn && turn->lease == lease && !turn->finish &&
           (lease->held || (stopped != RUN_CANCELLED && stopped != RUN_DONE));
}

static bool may_begin_work(const struct lease *lease)
{
    return lease->held && lease->turn->activation->actor->state == ACTOR_LEASED;
}

static bool is_countable(const struct usage *usage)
{
    return !usage ||
           MAX(MAX(usage->input_tokens, usage->output_tokens),
               MAX(usage->cached_input_tokens, usage->cache_write_tokens)) <= CALL_TOKENS_MAX;
}

static bool is_too_long(const char *text)
{
    return text && strlen(text) > TEXT_BYTES_MAX;
}

static int check_report(const struct agent *agent, const struct msg *msg, struct error *err)
{
    const struct msg_report *report = &msg->report;
    if (!msg->id)
        return error_set(err, "a report needs an id");
    if (!!report->reserve + report->intent + !!report->permit + !!report->observed +
            !!report->finish + report->release >
        1)
        return error_set(err, "a report asks for at most one thing");
    if ((report->reserve && !agent->model && !agent->claude_code) ||
        ((report->decision || report->note || report->trim) && !agent->model && !agent->external))
        return error_set(err, "%s has no model", agent->name);
    if ((report->permit || report->observed || report->session_id || report->withdrawn) &&
        !agent->claude_code)
        return error_set(err, "%s is not Claude Code", agent->name);
    if (report->broker_tool &&
        (!report->result || agent->external || is_too_long(report->broker_tool->text)))
        return error_set(err, "a chore comes with its tool's result, and has at most %zu MiB",
                         TEXT_BYTES_MAX / MIB);
    if (!agent->external && !report->decision != !(report->settle && report->settle->reply))
        return error_set(err, "a reply and its decision are reported together");
    if (report->settle && !is_countable(report->settle->usage))
        return error_set(err, "a call cannot use more than %d tokens", CALL_TOKENS_MAX);
    if (shape_packed_size(msg_report_shape(), report) > REPORT_BYTES_MAX)
        return error_set(err, "a report may have at most %zu MiB", REPORT_BYTES_MAX / MIB);
    return 0;
}

/* A command or a function may succeed in silence. A model that says nothing has not answered. */
static bool must_reply(const struct activation *activation)
{
    const struct agent *agent = activation->agent;
    return activation->lease_kind == LEASE_TURN &&
           (agent->claude_code || (agent->model && !agent->external));
}

static void finish(struct core *core, struct lease *lease, const struct msg *msg)
{
    const struct activation *activation = lease->turn->activation;
    struct turn_end end = *msg->report.finish;
    if (is_too_long(end.text))
        end = (struct turn_end){FINISH_ERROR, "", "its reply is too large"};
    else if (end.finish == FINISH_DONE && text_is_blank(end.text) && must_reply(activation))
        end = (struct turn_end){FINISH_ERROR, "", "its reply is empty"};
    if (activation->lease_kind != LEASE_TURN)
        errands_finish(core, lease, msg->id, &end);
    else
        turns_finish(core, lease->turn, msg->id,
                     (struct record_turn_finished){end.finish, end.text, end.error, end.cut_short});
}

static void release(struct core *core, struct lease *lease, const struct msg *msg)
{
    struct activation *activation = lease->turn->activation;
    const char *cause =
        activation->pending ? "it waits for a person" : admission_obstacle(activation);
    calls_give_up(core, lease, "its actor let go first");
    core_emit_on(
        core, lease, msg->id,
        (struct record){.type = RECORD_LEASE_ENDED,
                        .lease_ended = {cause ? cause : "released", activation->ask != NULL}});
    placement_vacate(core, activation);
}

static void take_news(struct core *core, struct lease *lease, const struct msg *msg)
{
    const struct msg_report *report = &msg->report;
    bool replied =
        report->settle && calls_settle(core, lease, msg->id, report->settle, may_deliver(lease));
    if (!may_deliver(lease))
        return;
    if (report->decision &&
        (lease->turn->activation->agent->external ? !turn_next_action(lease->turn) : replied))
        core_emit_on(core, lease, msg->id,
                     (struct record){.type = RECORD_DECISION, .decision = *report->decision});
    if (report->broker_tool && lease->turn->progress.open_intent > lease->epoch)
        errands_do_chore(core, lease, msg->id, report->broker_tool);
    if (report->session_id)
        core_emit_on(core, lease, msg->id,
                     (struct record){.type = RECORD_SESSION_STARTED,
                                     .session_started = {report->session_id}});
    if (report->withdrawn)
        approvals_void(core, lease->turn->activation->run, lease->turn->activation);
    if (report->observed)
        actions_observe(core, lease, msg->id, report->observed);
    if (report->result)
        actions_finish(core, lease, msg->id, report->result);
    if (report->note)
        core_emit_on(
            core, lease, msg->id,
            (struct record){.type = report->note->loop ? RECORD_LOOP_WARNING : RECORD_CORRECTION,
                            .correction = {report->note->text}});
    g_autoptr(Arena) arena = arena_create();
    struct record trim = {.type = RECORD_CONTEXT_TRIMMED};
    if (report->trim &&
        transcript_trim(lease->turn, (size_t)report->trim, &trim.context_trimmed, arena))
        core_emit_on(core, lease, msg->id, trim);
}

static size_t recalled_bytes(const struct turn *turn)
{
    size_t bytes = 0;
    EACH (reply, turn->recalled)
        bytes += shape_packed_size(reply_shape(), reply);
    return bytes;
}

/* No type if the answer is to come later. */
static struct msg grant(struct core *core, struct lease *lease, const struct msg *msg,
                        struct arena *arena)
{
    const struct msg_report *report = &msg->report;
    struct activation *activation = lease->turn->activation;
    struct msg answer = {.type = MSG_PROCEED};
    if (lease->held)
        activation->actor->keeps = report->keeps;
    if (report->finish && may_deliver(lease)) {
        finish(core, lease, msg);
    } else if (report->release && lease->held) {
        release(core, lease, msg);
    } else if (!may_begin_work(lease)) {
        answer.type = MSG_HALT;
    } else if (report->reserve && lease->turn->open_call) {
        answer.proceed = calls_leave(core, lease);
    } else if (report->reserve && recalled_bytes(lease->turn) > TEXT_BYTES_MAX) {
        answer = (struct msg){
            .type = MSG_REFUSED,
            .refused = {"the model's replies within one step are larger than a reply may be"}};
    } else if (report->reserve && worker_is_leaving(activation->actor->worker)) {
        /* Between two model calls, a turn can move with nothing lost. */
        placement_halt(core, activation);
        answer.type = MSG_HALT;
    } else if (report->reserve) {
        admission_ask(core, lease, msg->id, report->reserve);
        answer.type = MSG_NONE;
    } else if (report->permit) {
        answer.proceed = actions_permit(core, lease, msg->id, report->permit, arena);
    } else if (report->intent) {
        answer.proceed = actions_intend(core, lease, msg->id, arena);
        /* It may be days, and the journal has all that a successor needs. */
        if (answer.proceed.pending) {
            placement_halt(core, activation);
            answer.type = MSG_HALT;
        }
    }
    return answer;
}

int on_report(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    struct run *run = runs_named(core, msg, err);
    if (!run)
        return -1;
    struct lease *lease = lease_of(run, peer, msg);
    if (!lease)
        return error_set(err, "that lease was not given to this actor");
    if (check_report(lease->turn->activation->agent, msg, err) < 0)
        return -1;
    if (msg->id < lease->last_report)
        return 0;

    if (msg->id > lease->last_report)
        take_news(core, lease, msg);
    g_autoptr(Arena) arena = arena_create();
    struct msg answer = grant(core, lease, msg, arena);
    if (answer.type)
        core_answer(core, peer, msg, answer);
    /* Most reports change nothing that the flow could see. */
    if (!lease->held || run->errands->len || lease->turn->activation->agent->claude_code)
        run_advance(core, run);
    return 0;
}

static struct lease *held_lease(const struct core *core, const char *peer, const struct msg *msg)
{
    struct lease *lease =
        msg->run ? lease_of(g_hash_table_lookup(core->runs, msg->run), peer, msg) : NULL;
    return lease && lease->held ? lease : NULL;
}

int on_inspect(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    const struct lease *lease = held_lease(core, peer, msg);
    g_autoptr(Arena) arena = arena_create();
    struct msg answer = {.type = MSG_HALT};
    if (lease)
        answer = (struct msg){
            .type = MSG_JOBS,
            .jobs = errands_inspect(lease->turn->activation, msg->inspect.job_id, arena)};
    core_answer(core, peer, msg, answer);
    return 0;
}

int on_progress(struct core *core, const char *peer, const struct msg *msg,
                UNUSED struct error *err)
{
    const struct lease *lease = held_lease(core, peer, msg);
    struct job *job = lease ? lease->turn->activation->job : NULL;
    if (job && !is_too_long(msg->progress.output)) {
        g_free(job->output_so_far);
        job->output_so_far = g_strdup(msg->progress.output);
    }
    return 0;
}

int on_fetch(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    const struct lease *lease = held_lease(core, peer, msg);
    g_autoptr(Arena) arena = arena_create();
    struct msg answer = {.type = MSG_HALT};
    if (lease && may_begin_work(lease))
        answer = (struct msg){.type = MSG_PAGE,
                              .page = transcript_page(lease->turn, (size_t)msg->fetch.from, arena)};
    core_answer(core, peer, msg, answer);
    return 0;
}

int on_delta(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    const struct lease *lease = held_lease(core, peer, msg);
    if (lease && !is_too_long(msg->delta.text) && !is_too_long(msg->delta.reasoning)) {
        struct msg delta = *msg;
        delta.delta.agent = lease->turn->activation->agent->name;
        core->effects.announce(core->effects.context, &delta);
    }
    return 0;
}
