#include "broker/core/core.h"

#include "broker/core/flow/advance.h"
#include "broker/core/flow/assign.h"
#include "broker/core/flow/recovery.h"
#include "broker/core/flow/timers.h"
#include "broker/core/handlers/approvals.h"
#include "broker/core/handlers/batch_rows.h"
#include "broker/core/handlers/blobs.h"
#include "broker/core/handlers/budgets.h"
#include "broker/core/handlers/call_inputs.h"
#include "broker/core/handlers/conversations.h"
#include "broker/core/handlers/deferred.h"
#include "broker/core/handlers/evals.h"
#include "broker/core/handlers/handler.h"
#include "broker/core/handlers/prune.h"
#include "broker/core/handlers/queries.h"
#include "broker/core/handlers/receipts.h"
#include "broker/core/handlers/reports.h"
#include "broker/core/handlers/runs.h"
#include "broker/core/handlers/schedules.h"
#include "broker/core/handlers/submit.h"
#include "broker/core/handlers/waiters.h"
#include "broker/core/handlers/workers.h"
#include "broker/core/ledger/admission.h"
#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/ledger.h"
#include "broker/core/ledger/spend.h"
#include "broker/core/scheduler/scheduler.h"
#include "broker/core/scheduler/workers.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"

/* Who may send a message, besides the broker's owner. */
enum {
    OWNER_ONLY = 0,
    WORKERS = 1 << PEER_WORKER,
    OPERATORS = 1 << PEER_OPERATOR,
    APPROVERS = OPERATORS | 1 << PEER_APPROVER,
    OBSERVERS = APPROVERS | 1 << PEER_OBSERVER,
};

enum {
    /* The run that it names is loaded for the handler. */
    NAMES_RUN = 1 << 0,
    /* It is handled once, and a repeat gets the stored answer. Its run is then advanced. */
    CHANGES = 1 << 1,
    /* It writes nothing, so it can be answered even when the disk is full. */
    READS = 1 << 2,
    /* It is answered from the index, which is first brought up to date. */
    USES_INDEX = 1 << 3,
    /* It is too common to check the workers' liveness for, and neither names one nor chooses one.
     */
    FREQUENT = 1 << 4,
    /* The blob that it refers to need not be stored yet. */
    BRINGS_BLOB = 1 << 8,
};

// clang-format off
static const struct route {
    unsigned roles;
    handler *handle;
    unsigned flags;
    handler *answer; /* replaces `ok`, for an answer that is too large to store for repeats */
} routes[MSG_TYPE_COUNT] = {
    [MSG_SHOW]         = {OBSERVERS,  on_show,         READS | NAMES_RUN},
    [MSG_RECALL]       = {OBSERVERS,  on_recall,       READS | NAMES_RUN},
    [MSG_SHOW_CALL]    = {OBSERVERS,  on_show_call,    READS | USES_INDEX},
    [MSG_LIST]         = {OBSERVERS,  on_list,         READS | USES_INDEX},
    [MSG_FIND]         = {OBSERVERS,  on_find,         READS | USES_INDEX},
    [MSG_HISTORY]      = {OBSERVERS,  on_history,      READS | USES_INDEX},
    [MSG_APPROVALS]    = {OBSERVERS,  on_approvals,    READS | USES_INDEX},
    [MSG_STATUS]       = {OBSERVERS,  on_status,       READS},
    [MSG_BUDGET_SHOW]  = {OBSERVERS,  on_budget_show},
    [MSG_SPEND_SHOW]   = {OBSERVERS,  on_spend_show,   READS | USES_INDEX},
    [MSG_SCORES_SHOW]  = {OBSERVERS,  on_scores_show,  READS},
    [MSG_PING]         = {OBSERVERS | WORKERS, on_ping, READS | FREQUENT},

    [MSG_UPLOAD]       = {OPERATORS | WORKERS, on_upload,   BRINGS_BLOB},
    [MSG_DOWNLOAD]     = {OBSERVERS | WORKERS, on_download, READS | NAMES_RUN},

    [MSG_ANSWER]       = {APPROVERS,  on_answer,       CHANGES | NAMES_RUN},

    [MSG_SUBMIT]       = {OPERATORS,  on_submit,       CHANGES},
    [MSG_RESUME]       = {OPERATORS,  on_resume,       CHANGES | NAMES_RUN},
    [MSG_INTERRUPT]    = {OPERATORS,  on_interrupt,    CHANGES | NAMES_RUN},
    [MSG_CANCEL]       = {OPERATORS,  on_cancel,       CHANGES | NAMES_RUN},
    [MSG_PROMPT]       = {OPERATORS,  on_prompt,       CHANGES | NAMES_RUN},
    [MSG_CLEAR]        = {OPERATORS,  on_clear,        CHANGES | NAMES_RUN},
    [MSG_CLOSE]        = {OPERATORS,  on_close,        CHANGES | NAMES_RUN},
    [MSG_BUDGET_SET]   = {OPERATORS,  on_budget_set,   CHANGES},
    [MSG_BUDGET_RESET] = {OPERATORS,  on_budget_reset, CHANGES},
    [MSG_SCORES_SET]   = {OPERATORS,  on_scores_set,   CHANGES | NAMES_RUN},
    [MSG_PRUNE]        = {OPERATORS,  on_prune,        CHANGES | USES_INDEX},

    [MSG_SCHEDULE_LIST]   = {OBSERVERS, on_schedule_list,   READS},
    [MSG_SCHEDULE_SERVE]  = {OPERATORS, on_schedule_serve,  READS},
    [MSG_SCHEDULE_SET]    = {OPERATORS, on_schedule_set,    CHANGES},
    [MSG_SCHEDULE_REMOVE] = {OPERATORS, on_schedule_remove, CHANGES},

    [MSG_STOP]         = {OWNER_ONLY, on_stop,         CHANGES},
    [MSG_WITHDRAW]     = {OWNER_ONLY, on_withdraw,     CHANGES},
    [MSG_KEY_ADD]      = {OWNER_ONLY, on_key_change,   CHANGES, on_key_list},
    [MSG_KEY_REVOKE]   = {OWNER_ONLY, on_key_change,   CHANGES, on_key_list},
    [MSG_KEY_LIST]     = {OWNER_ONLY, on_key_list},

    [MSG_HEARTBEAT]    = {WORKERS,    on_heartbeat},
    [MSG_FAREWELL]     = {WORKERS,    on_farewell},
    [MSG_EXITED]       = {WORKERS,    on_exited},
    [MSG_HELLO]        = {WORKERS,    on_hello,        FREQUENT},
    [MSG_REPORT]       = {WORKERS,    on_report,       FREQUENT | NAMES_RUN},
    [MSG_DELTA]        = {WORKERS,    on_delta,        FREQUENT},
    [MSG_FETCH]        = {WORKERS,    on_fetch},
    [MSG_INSPECT]      = {WORKERS,    on_inspect},
    [MSG_PROGRESS]     = {WORKERS,    on_progress},
};
// clang-format on

bool core_role_may_send(enum peer_role role, enum msg_type type)
{
    return role == PEER_OWNER || routes[type].roles & 1U << role;
}

bool core_only_reads(const struct msg *msg)
{
    return routes[msg->type].flags & READS && !(msg->type == MSG_SHOW && msg->show.wait);
}

struct core *core_create(const struct core_settings *settings, const struct effects *effects,
                         struct moment now)
{
    struct core *core = core_context_create(settings, effects, now);
    core->scheduler = scheduler_create();
    core->ledger = ledger_create();
    return core;
}

void core_destroy(struct core *core)
{
    if (!core)
        return;
    ledger_destroy(core->ledger);
    scheduler_destroy(core->scheduler);
    core_context_destroy(core);
}

void core_recover(struct core *core)
{
    spend_count_earlier_runs(core);
    recovery_start(core);
    flow_advance_dirty(core);
}

static void resume_deferred(struct core *core)
{
    g_autofree struct deferred *kept = deferred_take(core);
    if (!kept)
        return;
    g_autoptr(Arena) arena = arena_create();
    struct msg msg;
    if (msg_unpack((struct bytes){kept->packed, kept->size}, &msg, arena, &(struct error){0}) == 0)
        core_receive(core, kept->peer.text, kept->role, &msg);
}

void core_begin_batch(struct core *core, struct moment now)
{
    core->now = now;
    core->workers_checked = false;
    resume_deferred(core);
}

void core_note_watcher(struct core *core, const char *run_prefix)
{
    scheduler_nudge_runs(core, run_prefix);
}

/* So that no answer names a worker that has just died, and no run is given to one. */
static void check_workers(struct core *core)
{
    if (core->workers_checked)
        return;
    core->workers_checked = true;
    recovery_check_workers(core);
    flow_advance_dirty(core);
}

static void set_refused(struct request *request, const struct error *err)
{
    request->answer = (struct msg){
        .type = MSG_REFUSED,
        .run = request->run ? request->run->id : NULL,
        .refused = {arena_text(request->arena, err->text), request->code,
                    request->cause.kind ? COPY(request->arena, cause, &request->cause) : NULL}};
}

static void handle(struct core *core, const struct route *route, struct request *request)
{
    struct error err;
    if (route->flags & NAMES_RUN && route->flags & READS && deferred_keep_if_unready(core, request))
        return;
    if (route->flags & NAMES_RUN &&
        !(request->run = run_cache_require(core, request->msg->run, &err))) {
        set_refused(request, &err);
        return;
    }
    if ((!(route->flags & BRINGS_BLOB) && blobs_check_request(core, request, &err) < 0) ||
        route->handle(core, request, &err) < 0)
        set_refused(request, &err);
}

static void handle_once(struct core *core, const struct route *route, struct request *request)
{
    struct receipt receipt = receipt_for(core, request->peer, request->msg);
    if (receipt_find(core, &receipt, &request->answer, request->arena))
        return;
    core->origin = receipt_origin(&receipt);
    handle(core, route, request);
    core->origin = 0;
    if (!request->answer.type) {
        request->answer.type = MSG_OK;
        request->answer.run = request->run ? request->run->id : NULL;
        if (request->run)
            run_mark_dirty(core, request->run);
    }
    receipt_store(core, &receipt, &request->answer);
}

static int check_sender(const char *peer, enum peer_role role, enum msg_type type,
                        struct error *err)
{
    if (!core_role_may_send(role, type))
        return error_set(err, "the key %s has the role %s, which may not send %s", peer_key(peer),
                         peer_role_names[role], msg_type_names[type]);
    if (!routes[type].handle)
        return error_set(err, "the broker takes no %s message", msg_type_names[type]);
    return 0;
}

int core_unpack(struct core *core, struct bytes bytes, struct msg *msg, struct arena *arena,
                struct error *err)
{
    struct sharing sharing = pipeline_cache_sharing(core->runs.pipelines);
    pipeline_cache_trim(core->runs.pipelines);
    return msg_unpack_sharing(bytes, &sharing, msg, arena, err);
}

void core_receive(struct core *core, const char *peer, enum peer_role role, const struct msg *msg)
{
    const struct route *route = &routes[msg->type];
    g_autoptr(Arena) arena = arena_create();
    struct request request = {peer, msg, .arena = arena, .role = role};
    struct error err;
    if (check_sender(peer, role, msg->type, &err) < 0) {
        set_refused(&request, &err);
    } else {
        if (!(route->flags & FREQUENT))
            check_workers(core);
        if (route->flags & USES_INDEX)
            core_flush(core);
        (route->flags & CHANGES ? handle_once : handle)(core, route, &request);
        if (route->answer && request.answer.type == MSG_OK)
            route->answer(core, &request, &err);
    }
    request.answer.id = msg->id;
    if (request.answer.type)
        core_send(core, peer, request.answer);
    /* The next message of this batch must find the run as this one has left it. */
    flow_advance_dirty(core);
}

void core_tick(struct core *core)
{
    check_workers(core);
    recovery_tick(core);
    workers_tick(core);
    timers_tick(core);
    schedules_fire_due(core);
    flow_advance_dirty(core);
    ledger_tick(core);
}

int64_t core_due_ms(const struct core *core)
{
    return core->deferred.length ? core->now.monotonic_ms : admission_due_ms(core);
}

void core_flush(struct core *core)
{
    /* A refusal stops a run, which withdraws its other requests, which may let further ones in. */
    while (core->now.monotonic_ms >= admission_due_ms(core)) {
        admission_serve(core);
        flow_advance_dirty(core);
    }
    flow_assign_turns(core);
    budgets_flush(core);
    spend_flush(core);
    EACH_VALUE (struct run, run, core->runs.touched) {
        struct worker *worker = run->live.changed ? workers_find(core, run->worker) : NULL;
        if (worker)
            worker->is_need_known = false;
        if (run->live.changed)
            run_cache_write_index(core, run, worker != NULL);
        waiters_answer(core, run);
    }
    run_cache_release(core);
    scheduler_dismiss_unneeded(core);
}

bool core_has_stopped(const struct core *core)
{
    struct msg_summary summary = core_summary(core);
    return core->stopping && !summary.runs && !summary.workers;
}

void core_refuse_waiters(struct core *core, const char *error)
{
    waiters_refuse_all(core, error);
}

struct msg_summary core_summary(const struct core *core)
{
    return (struct msg_summary){.seq = core->seq,
                                .runs = run_cache_count_in_use(core),
                                .workers = g_hash_table_size(core->scheduler->workers),
                                .actors = g_hash_table_size(core->scheduler->actors)};
}

int64_t core_busy_slots(const struct core *core)
{
    return scheduler_busy_slots(core);
}
