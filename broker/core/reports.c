/* An actor has one report open at a time and repeats it until it is answered. What a report tells
 * is recorded once, since the records carry its id. What it asks is answered from the run's
 * state, so a repeat gets the same answer, even from a restarted broker. */
#include "broker/core/reports.h"

#include <string.h>

#include "broker/core/actions.h"
#include "broker/core/advance.h"
#include "broker/core/calls.h"
#include "broker/core/placement.h"
#include "broker/core/transcript.h"
#include "common/limits.h"
#include "common/text.h"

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
    return turn->lease == lease && !turn->finish && turn->activation->run->stopped != RUN_CANCELLED;
}

static bool may_begin_work(const struct lease *lease)
{
    return lease->held && !lease->turn->activation->run->stopping;
}

static bool is_countable(const struct usage *usage)
{
    return !usage ||
           MAX(MAX(usage->input_tokens, usage->output_tokens),
               MAX(usage->cached_input_tokens, usage->cache_write_tokens)) <= CALL_TOKENS_MAX;
}

static int check_report(const struct agent *agent, const struct msg *msg, struct error *err)
{
    const struct msg_report *report = &msg->report;
    if (!msg->id)
        return error_set(err, "a report needs an id");
    if (!!report->reserve + report->intent + !!report->finish + report->release > 1)
        return error_set(err, "a report asks for at most one thing");
    if (report->reserve && !agent->model)
        return error_set(err, "%s has no model", agent->name);
    if (!report->decision != !(report->settle && report->settle->reply))
        return error_set(err, "a reply and its decision are reported together");
    if (report->settle && !is_countable(report->settle->usage))
        return error_set(err, "a call cannot use more than %d tokens", CALL_TOKENS_MAX);
    if (shape_packed_size(msg_report_shape(), report) > REPORT_BYTES_MAX)
        return error_set(err, "a report may have at most %zu MiB", REPORT_BYTES_MAX / MIB);
    return 0;
}

static void finish_turn(struct core *core, struct lease *lease, const struct msg *msg)
{
    const struct turn_end *end = msg->report.finish;
    struct record_turn_finished finished = {end->finish, end->text, end->error, end->cut_short};
    if (strlen(end->text) > TEXT_BYTES_MAX)
        finished = (struct record_turn_finished){FINISH_ERROR, "", "its reply is too large"};
    else if (end->finish == FINISH_DONE && text_is_blank(end->text))
        finished = (struct record_turn_finished){FINISH_ERROR, "", "its reply is empty"};
    calls_give_up(core, lease, "its turn ended first");
    core_emit_on(core, lease, msg->id,
                 (struct record){.type = RECORD_TURN_FINISHED, .turn_finished = finished});
    placement_vacate(core, lease->turn->activation);
}

static void release(struct core *core, struct lease *lease, const struct msg *msg)
{
    calls_give_up(core, lease, "its actor let go first");
    core_emit_on(core, lease, msg->id,
                 (struct record){.type = RECORD_LEASE_ENDED, .lease_ended = {"released"}});
    placement_vacate(core, lease->turn->activation);
}

static void take_news(struct core *core, struct lease *lease, const struct msg *msg)
{
    const struct msg_report *report = &msg->report;
    bool replied =
        report->settle && calls_settle(core, lease, msg->id, report->settle, may_deliver(lease));
    if (!may_deliver(lease))
        return;
    if (replied && report->decision)
        core_emit_on(core, lease, msg->id,
                     (struct record){.type = RECORD_DECISION, .decision = *report->decision});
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

static struct msg grant(struct core *core, struct lease *lease, const struct msg *msg,
                        struct arena *arena)
{
    const struct msg_report *report = &msg->report;
    struct msg answer = {.type = MSG_PROCEED};
    if (report->finish && may_deliver(lease))
        finish_turn(core, lease, msg);
    else if (report->release && lease->held)
        release(core, lease, msg);
    else if (!may_begin_work(lease))
        answer.type = MSG_HALT;
    else if (report->reserve)
        answer.proceed.call = calls_reserve(core, lease, msg->id, report->reserve);
    else if (report->intent)
        answer.proceed = actions_intend(core, lease, msg->id, arena);
    return answer;
}

int on_report(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    struct run *run = core_named_run(core, msg, err);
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
    core_answer(core, peer, msg, grant(core, lease, msg, arena));
    if (!lease->held)
        run_advance(core, run);
    return 0;
}

int on_fetch(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    const struct lease *lease =
        msg->run ? lease_of(g_hash_table_lookup(core->runs, msg->run), peer, msg) : NULL;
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
    const struct lease *lease =
        msg->run ? lease_of(g_hash_table_lookup(core->runs, msg->run), peer, msg) : NULL;
    if (lease && lease->held && strlen(msg->delta.text) <= TEXT_BYTES_MAX) {
        struct msg delta = *msg;
        delta.delta.agent = lease->turn->activation->agent->name;
        core->effects.announce(core->effects.context, &delta);
    }
    return 0;
}
