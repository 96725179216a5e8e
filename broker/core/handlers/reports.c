#include "broker/core/handlers/reports.h"

#include <string.h>

#include "broker/core/flow/action_results.h"
#include "broker/core/flow/approval_requests.h"
#include "broker/core/flow/isolated.h"
#include "broker/core/flow/jobs.h"
#include "broker/core/flow/notifications.h"
#include "broker/core/flow/turns.h"
#include "broker/core/handlers/actions.h"
#include "broker/core/handlers/delegation.h"
#include "broker/core/handlers/questions.h"
#include "broker/core/ledger/admission.h"
#include "broker/core/ledger/calls.h"
#include "broker/core/scheduler/actor_pool.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/workers.h"
#include "broker/core/state/call_grant.h"
#include "broker/core/state/checkpoint.h"
#include "broker/core/state/isolation.h"
#include "broker/core/state/run_cache.h"
#include "broker/core/state/transcript.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/pipeline/attachments.h"
#include "common/pipeline/kinds.h"
#include "common/schema/from_text.h"

/* NULL unless the message names a lease that was given to its sender. */
static struct lease *lease_of(const struct run *run, const char *peer, const struct msg *msg)
{
    struct lease *lease = run ? g_hash_table_lookup(run->leases.by_epoch, &msg->lease) : NULL;
    return lease && strcmp(lease->actor, peer) == 0 ? lease : NULL;
}

/* A lease that has ended may still deliver what it holds, until a successor starts. */
static bool may_deliver(const struct lease *lease)
{
    const struct turn *turn = lease->turn;
    enum run_status stopped = turn->activation->run->lifecycle.stopped;
    return turn->activation->turn == turn && turn->lease == lease && !turn->finish &&
           !isolation_has_superseded(lease) &&
           (lease->held || (stopped != RUN_CANCELLED && stopped != RUN_DONE));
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
    const struct participant_kind *kind = kind_of(agent);
    if (!msg->id)
        return error_set(err, "a report needs an id");
    if (!!report->reserve + report->intent + !!report->permit + !!report->observed +
            report->awaits_answer + !!report->finish + report->release >
        1)
        return error_set(err, "a report asks for at most one thing");
    if ((report->reserve && !agent->model && !kind->has_allowance) ||
        ((report->decision || report->note || report->trim || report->shorten ||
          (report->reserve && report->reserve->purpose)) &&
         !kind->has_step_loop))
        return error_set(err, "%s has no model", agent->name);
    if ((report->permit || report->observed || report->session_id || report->withdrawn) &&
        !kind->runs_own_tools)
        return error_set(err, "%s is not Claude Code", agent->name);
    if (report->question && !agent->model)
        return error_set(err, "%s has no MCP server", agent->name);
    if (report->briefing && !agent->preset)
        return error_set(err, "%s has no preset", agent->name);
    if (report->broker_tool &&
        (!report->result || kind->is_self_hosted || is_too_long(report->broker_tool->text)))
        return error_set(err, "`chore` comes with its tool's result, and has at most %zu MiB",
                         TEXT_BYTES_MAX / MIB);
    bool has_step_reply = report->settle && report->settle->reply && !report->settle->purpose;
    if (!kind->recalls_replies && !report->decision == has_step_reply)
        return error_set(err, "a reply and its decision are reported together");
    if (report->result && attachments_check(report->result->attachments, NULL, err) < 0)
        return -1;
    if (report->settle && !is_countable(report->settle->usage))
        return error_set(err, "a call cannot use more than %d tokens", CALL_TOKENS_MAX);
    if (shape_packed_size(msg_report_shape(), report) > REPORT_BYTES_MAX)
        return error_set(err, "a report may have at most %zu MiB", REPORT_BYTES_MAX / MIB);
    return 0;
}

/* A command or a function may succeed in silence. A model that says nothing has not answered. */
static bool must_reply(const struct activation *activation)
{
    return activation->lease_kind == LEASE_TURN && kind_of(activation->agent)->is_language_model;
}

/* An external participant is anyone's code, so its reply is held to its schema here. */
static int check_reply(const struct agent *agent, const char *text, struct error *err)
{
    if (!agent->output_schema || !kind_of(agent)->is_self_hosted)
        return 0;
    json_error_t problem;
    g_autoptr(json_t) value = json_read(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!value)
        return error_set(err, "it has an output_schema, but its reply is not JSON (%s)",
                         problem.text);
    g_autoptr(Schema) schema = compile_schema_text(agent->output_schema, err);
    if (!schema || schema_validate(schema, value, err) < 0)
        return error_set(err, "its answer does not follow its output_schema: %s", err->text);
    return 0;
}

static void finish_turn(struct core *core, struct turn *turn, int64_t report, struct turn_end end)
{
    static const struct cause invalid_reply = {CAUSE_INVALID_REPLY};
    g_autoptr(Arena) arena = arena_create();
    struct cause cause = {end.cause};
    struct record_turn_finished record =
        delegation_ending(turn,
                          (struct record_turn_finished){
                              end.finish, end.text, end.error, end.cut_short,
                              .exit_status = end.exit_status, .cause = end.cause ? &cause : NULL},
                          arena);
    struct error why;
    /* A function has had its effects, so `cut_short` keeps it from simply being called again. */
    if (record.finish == FINISH_DONE && !record.handoff &&
        check_reply(turn->activation->agent, end.text, &why) < 0)
        record = (struct record_turn_finished){FINISH_ERROR, end.text, why.text,
                                               .cut_short = !turn->progress.decision,
                                               .cause = &invalid_reply};
    turns_finish(core, turn, report, record);
}

/* In a replay, nobody prompts and no timer or job runs. The actor brings what they said. */
static void give_next_prompt(struct core *core, const struct activation *activation,
                             const struct next_prompt *next)
{
    if (!next || !activation->run->replay || activation->messages.prompt ||
        !activation->messages.head)
        return;
    if (next->clears && run_is_conversation(activation->run))
        core_emit_for(core, activation, (struct record){.type = RECORD_CLEARED});
    core_emit_for(
        core, activation,
        (struct record){.type = RECORD_PROMPT,
                        .prompt = {next->source, next->text, .attachments = next->attachments}});
}

static void finish(struct core *core, struct lease *lease, const struct msg *msg)
{
    struct activation *activation = lease->turn->activation;
    struct turn_end end = *msg->report.finish;
    if (is_too_long(end.text))
        end = (struct turn_end){FINISH_ERROR, "", "its reply is too large"};
    else if (end.finish == FINISH_DONE && text_is_blank(end.text) && must_reply(activation))
        end = (struct turn_end){FINISH_ERROR, "", "its reply is empty"};
    if (activation->lease_kind == LEASE_JOB)
        jobs_finish(core, activation, msg->id, &end);
    else if (activation->lease_kind == LEASE_NOTIFY)
        notifications_finish(core, activation, msg->id, end.error);
    else
        finish_turn(core, lease->turn, msg->id, end);
    give_next_prompt(core, activation, msg->report.next);
}

static void release(struct core *core, struct lease *lease, const struct msg *msg)
{
    struct activation *activation = lease->turn->activation;
    const char *cause =
        activation->pending_approvals ? "it waits for a person" : admission_obstacle(activation);
    const struct action_state *next = turn_next_state(lease->turn);
    if (!cause && next && next->child)
        cause = "it waits for its delegates";
    calls_give_up(core, lease, "its actor let go first");
    core_emit_on(core, lease, msg->id,
                 (struct record){.type = RECORD_LEASE_ENDED,
                                 .lease_ended = {cause ? cause : "released",
                                                 activation->live.call_request != NULL}});
    leases_vacate(core, activation);
}

static bool is_summary(const struct reply *reply)
{
    return reply->stop != STOP_REFUSAL && !reply->calls.count && !text_is_blank(reply->text);
}

/* `summary` is the call that was to summarise the entries, or NULL. If its reply is of no use they
 * are dropped all the same, since asking again might never end. */
static void trim(struct core *core, struct lease *lease, int64_t report, size_t keep,
                 const struct settlement *summary)
{
    g_autoptr(Arena) arena = arena_create();
    struct record record = {.type = RECORD_CONTEXT_TRIMMED};
    if (!transcript_trim(lease->turn, keep, &record.context_trimmed, arena))
        return;
    if (summary && is_summary(summary->reply)) {
        record.context_trimmed.summary = summary->reply->text;
        record.context_trimmed.call = summary->call;
    }
    core_emit_on(core, lease, report, record);
}

/* True if that action of the latest step was begun under this lease, and has no result yet. */
static bool was_granted(const struct lease *lease, int64_t number)
{
    const struct progress *progress = &lease->turn->progress;
    if (!number || !progress->decision || (size_t)number > progress->decision->actions.count)
        return false;
    const struct action_state *state = &progress->actions[number - 1];
    return state->intent > lease->epoch && !state->child && !state->result;
}

/* Records what the report tells. A lease that has been replaced can only correct its charge. */
static void record_report(struct core *core, struct lease *lease, const struct msg *msg)
{
    const struct msg_report *report = &msg->report;
    const struct call *call = report->settle
                                  ? g_hash_table_lookup(lease->turn->activation->run->account.calls,
                                                        &report->settle->call)
                                  : NULL;
    if (lease_has_first_call(lease) && call != lease->turn->open_call)
        calls_give_back_first(core, lease, msg->id);
    size_t summarised = call ? call->summarised_entries : 0;
    bool replied =
        report->settle && calls_settle(core, lease, msg->id, report->settle, may_deliver(lease));
    if (!may_deliver(lease))
        return;
    if (replied && report->settle->purpose == PURPOSE_SUMMARY)
        trim(core, lease, msg->id, summarised, report->settle);
    if (report->decision &&
        (kind_of(lease->turn->activation->agent)->recalls_replies ? !turn_next_action(lease->turn)
                                                                  : replied))
        core_emit_on(core, lease, msg->id,
                     (struct record){.type = RECORD_DECISION, .decision = *report->decision});
    const struct action_state *next = turn_next_state(lease->turn);
    if (report->broker_tool && next && next->intent > lease->epoch)
        jobs_run_broker_tool(core, lease, msg->id, report->broker_tool);
    if (report->briefing && !lease->turn->briefing)
        core_emit_on(core, lease, msg->id,
                     (struct record){.type = RECORD_BRIEFING, .briefing = {report->briefing}});
    if (report->session_id)
        core_emit_on(core, lease, msg->id,
                     (struct record){.type = RECORD_SESSION_STARTED,
                                     .session_started = {report->session_id}});
    if (report->withdrawn)
        approvals_void(core, lease->turn->activation->run, lease->turn->activation);
    if (report->changes)
        isolated_save_changes(core, lease, msg->id, report->changes);
    if (report->observed)
        actions_observe(core, lease, msg->id, report->observed);
    if (report->result || report->question)
        approvals_void_server_question(core, lease->turn);
    if (report->result)
        actions_finish(core, lease, msg->id, report->result);
    if (report->question && lease_may_begin_work(lease))
        questions_ask_for_server(core, lease, msg->id, report->question);
    EACH (numbered, report->results)
        if (was_granted(lease, numbered->action))
            actions_finish_at(core, lease, msg->id, (size_t)numbered->action - 1, numbered->result);
    if (report->note)
        core_emit_on(
            core, lease, msg->id,
            (struct record){.type = report->note->loop ? RECORD_LOOP_WARNING : RECORD_CORRECTION,
                            .correction = {report->note->text}});
    if (report->trim)
        trim(core, lease, msg->id, (size_t)report->trim, NULL);
    struct record shortened = {.type = RECORD_RESULTS_SHORTENED};
    if (report->shorten &&
        transcript_shorten(lease->turn, report->shorten, &shortened.results_shortened))
        core_emit_on(core, lease, msg->id, shortened);
}

static size_t recalled_bytes(const struct turn *turn)
{
    size_t bytes = 0;
    EACH (reply, turn->recalled)
        bytes += shape_packed_size(reply_shape(), reply);
    return bytes;
}

/* The report's own revision is used, since after a restart it can come before the worker's first
 * heartbeat. */
static bool must_move(const struct activation *activation, const struct msg_report *report)
{
    const struct actor *actor = activation->live.actor;
    return worker_is_leaving(actor->worker) ||
           (report->revision < PROTOCOL_REVISION && !kind_of(activation->agent)->is_self_hosted);
}

/* An actor from before `proceed` had max_tokens would spend more than is held for its call. */
static bool could_ignore_cap(const struct activation *activation, const struct msg_report *report)
{
    const struct model *model = activation->agent->model;
    return !report->revision && model && model->least_max_tokens;
}

/* Answers what the report asks for. The answer has no type if it is to come later. */
static struct msg grant(struct core *core, struct lease *lease, const struct msg *msg,
                        struct arena *arena)
{
    const struct msg_report *report = &msg->report;
    struct activation *activation = lease->turn->activation;
    struct msg answer = {.type = MSG_PROCEED};
    if (lease->held)
        activation->live.actor->has_children = report->keeps;
    if (report->finish && may_deliver(lease)) {
        finish(core, lease, msg);
        if (report->takes_assign && actor_pool_defer_answer(core, lease->actor, msg->id))
            answer.type = MSG_NONE;
    } else if (report->release && lease->held) {
        release(core, lease, msg);
    } else if (!lease_may_begin_work(lease)) {
        answer.type = MSG_HALT;
    } else if (report->reserve && lease->turn->attempts.gave_up_report == msg->id) {
        answer.proceed.gave_up = true;
    } else if (report->reserve && lease->turn->open_call) {
        answer.proceed = calls_grant(core, lease);
    } else if (report->reserve && recalled_bytes(lease->turn) > TEXT_BYTES_MAX) {
        answer = (struct msg){
            .type = MSG_REFUSED,
            .refused = {"the model's replies within one step are larger than a reply may be"}};
    } else if (report->reserve && must_move(activation, report)) {
        /* Between two model calls, a turn can move to another worker with nothing lost. */
        turns_halt(core, activation);
        answer.type = MSG_HALT;
    } else if (report->reserve && could_ignore_cap(activation, report)) {
        answer = (struct msg){
            .type = MSG_REFUSED,
            .refused = {"this service is from an earlier version of troupe, which cannot fit a "
                        "reply to a budget; upgrade it, or set the agent's max_tokens"}};
    } else if (report->reserve) {
        admission_request(core, lease, msg->id, report->reserve);
        answer.type = MSG_NONE;
    } else if (report->awaits_answer) {
        answer.proceed = questions_answer_for_server(lease->turn);
    } else if (report->permit) {
        answer.proceed = actions_permit(core, lease, msg->id, report->permit, arena);
    } else if (report->intent) {
        answer.proceed = actions_intend(core, lease, msg->id, report->action, arena);
        /* A person or a delegate may take days, so the actor goes. The journal has all that a
         * successor needs. */
        if (answer.proceed.pending) {
            turns_halt(core, activation);
            answer.type = MSG_HALT;
        }
    }
    return answer;
}

/* A report can come late, when its conversation has been handed to another kind of participant. */
static const struct agent *reporting_agent(const struct turn *turn)
{
    const struct agent *speaker = turn->activation->agent;
    return g_str_equal(speaker->name, turn->agent->name) ? speaker : turn->agent;
}

int on_report(struct core *core, struct request *request, struct error *err)
{
    const struct msg *msg = request->msg;
    struct run *run = request->run;
    if (checkpoint_skipped_lease(run, msg->lease)) {
        request->answer.type = MSG_HALT;
        return 0;
    }
    struct lease *lease = lease_of(run, request->peer, msg);
    if (!lease)
        return error_set(err, "that lease was not given to this actor");
    const struct agent *agent = reporting_agent(lease->turn);
    if (check_report(agent, msg, err) < 0)
        return -1;
    if (msg->id < lease->last_report)
        return 0;

    if (msg->id > lease->last_report)
        record_report(core, lease, msg);
    else
        actor_pool_forget_answer(core, lease->actor, msg->id);
    request->answer = grant(core, lease, msg, request->arena);
    /* Most reports change nothing that the flow could see, and a walk for each would be wasted. */
    if (!lease->held || run->background.activations->len || kind_of(agent)->runs_own_tools ||
        lease->turn->server_question)
        run_mark_dirty(core, run);
    return 0;
}

/* NULL unless the sender holds the lease that it names. Such a run is always in memory. */
static struct lease *held_lease(const struct core *core, const struct request *request)
{
    const char *id = request->msg->run;
    const struct run *run = id ? g_hash_table_lookup(core->runs.by_id, id) : NULL;
    struct lease *lease = lease_of(run, request->peer, request->msg);
    return lease && lease->held ? lease : NULL;
}

int on_inspect(struct core *core, struct request *request, UNUSED struct error *err)
{
    const struct lease *lease = held_lease(core, request);
    request->answer.type = lease ? MSG_JOBS : MSG_HALT;
    if (lease)
        request->answer.jobs = jobs_inspect(core, lease->turn->activation,
                                            request->msg->inspect.job_id, request->arena);
    return 0;
}

int on_progress(struct core *core, struct request *request, UNUSED struct error *err)
{
    const struct lease *lease = held_lease(core, request);
    const char *output = request->msg->progress.output;
    struct job *job = lease ? lease->turn->activation->job : NULL;
    if (job && !is_too_long(output)) {
        g_free(job->output_so_far);
        job->output_so_far = g_strdup(output);
    }
    return 0;
}

int on_fetch(struct core *core, struct request *request, UNUSED struct error *err)
{
    const struct lease *lease = held_lease(core, request);
    request->answer.type = MSG_HALT;
    if (lease && lease_may_begin_work(lease))
        request->answer =
            (struct msg){.type = MSG_PAGE,
                         .page = transcript_page(lease->turn, request->msg->fetch, request->arena)};
    return 0;
}

int on_delta(struct core *core, struct request *request, UNUSED struct error *err)
{
    const struct lease *lease = held_lease(core, request);
    if (lease && !is_too_long(request->msg->delta.text) &&
        !is_too_long(request->msg->delta.reasoning)) {
        struct msg delta = *request->msg;
        delta.delta.agent = lease->turn->activation->agent->name;
        core_announce(core, delta);
    }
    return 0;
}
