/* judge.c - the promises. It knows the committed records and what processes really do, and shares
 * no code with the core. */
#include "tests/sim/sim.h"

#include <stdlib.h>

#define OVERDUE_TICKS_MAX 2

struct account {
    int64_t ceiling_nanousd; /* the highest that anyone has asked for, or -1 */
    int64_t bill_nanousd;    /* what the provider has charged */
    int64_t charged_nanousd; /* what the journal has */
};

struct known_run {
    struct account account;
    bool shares, notifies, stopped, has_unknown_cost;
    bool must_stop; /* the broker has killed a job of it that nobody cancelled */
    int64_t reruns, open_calls, events_to_notify;
};

struct judge {
    struct world *world;
    GHashTable *runs;
    GHashTable *notes; /* all else, under names such as "reply KEY" */
    struct account shared;
    int64_t charged_nanousd; /* by all runs */
    int narrow_calls;
};

#define NOTE(judge, ...) g_hash_table_lookup((judge)->notes, name_of((judge), __VA_ARGS__))

static G_GNUC_PRINTF(2, 3) char *name_of(struct judge *judge, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *name = g_strdup_vprintf(format, args);
    va_end(args);
    return arena_adopt(judge->world->arena, name);
}

/* False if there was a note of that name already. */
static bool note(struct judge *judge, char *name, const void *value)
{
    return g_hash_table_insert(judge->notes, name, (void *)(value ? value : name));
}

static const int64_t *number(struct judge *judge, int64_t value)
{
    return (const void *)arena_bytes(judge->world->arena, &value, sizeof value);
}

static struct known_run *run_of(struct judge *judge, const char *id)
{
    struct known_run *run = g_hash_table_lookup(judge->runs, id);
    if (run)
        return run;
    run = arena_new(judge->world->arena, struct known_run, 1);
    run->account.ceiling_nanousd = -1;
    g_hash_table_insert(judge->runs, arena_text(judge->world->arena, id), run);
    return run;
}

struct judge *judge_create(struct world *world)
{
    struct judge judge = {world, g_hash_table_new(g_str_hash, g_str_equal),
                          g_hash_table_new(g_str_hash, g_str_equal)};
    return g_memdup2(&judge, sizeof judge);
}

void judge_destroy(struct judge *judge)
{
    g_hash_table_unref(judge->runs);
    g_hash_table_unref(judge->notes);
    g_free(judge);
}

static void see_model_call(struct judge *judge, struct known_run *run, const struct record *record)
{
    const struct record_model_call *call = &record->model_call;
    char *name = name_of(judge, "charge %s %" G_GINT64_FORMAT, record->run, call->call);
    const int64_t *earlier = g_hash_table_lookup(judge->notes, name);
    int64_t charge = call->cost_nanousd.value + call->unconfirmed_nanousd;
    int64_t change = charge - (earlier ? *earlier : 0);
    run->open_calls -= !earlier;
    run->has_unknown_cost |= !call->cost_nanousd.known && !call->unconfirmed_nanousd;
    run->account.charged_nanousd += change;
    judge->charged_nanousd += change;
    judge->shared.charged_nanousd += run->shares ? change : 0;
    note(judge, name, number(judge, charge));
    if (call->reply)
        note(judge,
             name_of(judge, "reply %lu",
                     strtoul(call->reply->text + strlen("{\"key\":\""), NULL, 10)),
             NULL);
}

static void see_request(struct judge *judge, const struct record_approval_requested *request)
{
    note(judge, name_of(judge, "request %s", request->id),
         COPY(judge->world->arena, record_approval_requested, request));
    if (request->kind != APPROVAL_QUESTION)
        return;
    /* A server asks again when its call is run again. */
    if (!note(judge, name_of(judge, "asked %s", request->call_id), NULL) && !request->elicitation)
        world_fail(judge->world, "the question of %s is asked twice", request->call_id);
    g_hash_table_remove(judge->notes, name_of(judge, "answer to %s", request->call_id));
}

void judge_see_answer_given(struct judge *judge, const char *call_id, const char *text)
{
    if (!NOTE(judge, "asked %s", call_id) ||
        g_strcmp0(NOTE(judge, "answer to %s", call_id), text) != 0)
        world_fail(judge->world, "%s is given an answer that is not the person's: %s", call_id,
                   text ? text : "none");
}

static void see_answer(struct judge *judge, const struct record_approval_answered *answer)
{
    const struct record_approval_requested *request = NOTE(judge, "request %s", answer->id);
    if (!note(judge, name_of(judge, "answered %s", answer->id), NULL))
        world_fail(judge->world, "request %s was answered twice", answer->id);
    if (answer->verdict == VERDICT_ANSWER)
        note(judge, name_of(judge, "answer to %s", request->call_id),
             name_of(judge, "%s", request->elicitation ? answer->arguments : answer->text));
    if (answer->verdict != VERDICT_APPROVE)
        return;
    if (request->text)
        note(judge, name_of(judge, "approved reply %s", request->text), NULL);
    if (request->call_id)
        note(judge, name_of(judge, "approved %s", request->call_id),
             name_of(judge, "%s", answer->arguments ? answer->arguments : request->arguments));
    EACH (call, request->calls)
        note(judge, name_of(judge, "approved %s", call->call_id), call->arguments);
}

static void see_prompt(struct judge *judge, const struct record *record)
{
    const struct record_prompt *prompt = &record->prompt;
    /* Every prompt, wakeup and job has a text of its own. */
    if (!note(judge, name_of(judge, "prompt %s %s", record->run, prompt->text), NULL))
        world_fail(judge->world, "run %s was prompted twice with: %s", record->run, prompt->text);
}

/* A job is killed only as its run fails or pauses. An agent that is woken by that starts the job
 * again, and so spends without end. */
static void check_no_turn_starts_while_stopping(struct judge *judge, struct known_run *run,
                                                const struct record *record)
{
    const struct record_job_finished *job = &record->job_finished;
    if (record->type == RECORD_JOB_FINISHED && job->end == JOB_CANCELLED &&
        strstr(job->error, "along with its run"))
        run->must_stop =
            !run->stopped && NOTE(judge, "halted %s %" G_GINT64_FORMAT, record->run, record->lease);
    /* A conversation whose worker leaves between turns records no pause, only a client's resume. */
    if (record->type == RECORD_RUN_PAUSED || record->type == RECORD_RUN_FINISHED ||
        record->type == RECORD_RUN_RESUMED)
        run->must_stop = false;
    if (record->type == RECORD_TURN_STARTED && run->must_stop)
        world_fail(judge->world, "%s starts a turn in run %s, which must stop", record->agent,
                   record->run);
}

void judge_see_halt(struct judge *judge, const char *run, int64_t lease)
{
    note(judge, name_of(judge, "halted %s %" G_GINT64_FORMAT, run, lease), NULL);
}

bool judge_see_record(void *context, struct bytes packed)
{
    struct judge *judge = context;
    g_autoptr(Arena) arena = arena_create();
    struct record record;
    struct error unused;
    record_unpack(packed, &record, arena, &unused);
    struct known_run *run = run_of(judge, record.run);
    enum record_type type = record.type;
    if (type == RECORD_RUN_STARTED) {
        run->shares = record.run_started.pipeline->budget != NULL;
        run->notifies = record.run_started.pipeline->notify != NULL;
        note(judge, name_of(judge, "started %s", record.run), NULL);
    } else if (type == RECORD_MODEL_CALL) {
        see_model_call(judge, run, &record);
    } else if (type == RECORD_APPROVAL_REQUESTED) {
        see_request(judge, &record.approval_requested);
    } else if (type == RECORD_APPROVAL_ANSWERED) {
        see_answer(judge, &record.approval_answered);
    } else if (type == RECORD_PROMPT) {
        see_prompt(judge, &record);
    } else if (type == RECORD_OUTPUT || type == RECORD_INTERMEDIATE) {
        judge_see_reply_passed_on(judge, record.agent, record.output.text);
    } else if (type == RECORD_JOINED && !note(judge,
                                              name_of(judge, "joined %s %" G_GINT64_FORMAT,
                                                      record.run, record.joined.message),
                                              NULL)) {
        world_fail(judge->world, "a message was joined twice at %s", record.joined.node);
    }
    copies_see_record(judge->world, &record);
    check_no_turn_starts_while_stopping(judge, run, &record);
    run->open_calls += type == RECORD_CALL_RESERVED;
    run->reruns += type == RECORD_RUN_RESUMED && record.run_resumed.rerun;
    run->stopped = type == RECORD_RUN_PAUSED || type == RECORD_RUN_FINISHED ||
                   (run->stopped && type != RECORD_RUN_RESUMED);
    run->events_to_notify +=
        run->notifies && (type == RECORD_APPROVAL_REQUESTED || type == RECORD_RUN_PAUSED ||
                          type == RECORD_RUN_FINISHED);
    /* One whose actor died three times is given up, and says so. */
    if (type == RECORD_NOTIFIED && !record.notified.error &&
        !NOTE(judge, "notified %s %" G_GINT64_FORMAT, record.run, record.notified.event))
        world_fail(judge->world, "an event of %s is said to be notified, and was not", record.run);
    run->events_to_notify -= type == RECORD_NOTIFIED;
    return true;
}

static bool check_ledger(void *context, struct bytes packed)
{
    const struct judge *judge = context;
    g_autoptr(Arena) arena = arena_create();
    struct budget_fact fact = {0};
    struct error unused;
    shape_unpack(packed, budget_fact_shape(), &fact, arena, &unused);
    if (fact.cost_nanousd + fact.unconfirmed_nanousd != judge->shared.charged_nanousd)
        world_fail(judge->world, "the shared budget's total is not the sum of its calls");
    return false;
}

static bool add_spend(void *total, struct bytes packed)
{
    g_autoptr(Arena) arena = arena_create();
    struct spend_row row = {0};
    struct error unused;
    shape_unpack(packed, spend_row_shape(), &row, arena, &unused);
    *(int64_t *)total += row.cost_nanousd + row.unconfirmed_nanousd;
    return true;
}

void judge_see_commit(struct judge *judge)
{
    int64_t spent_nanousd = 0;
    journal_read_facts(judge->world->journal, &(struct fact_query){FACT_SPEND}, add_spend,
                       &spent_nanousd);
    if (spent_nanousd != judge->charged_nanousd)
        world_fail(judge->world, "the spend by hour is not the sum of the calls");
    journal_read_facts(judge->world->journal, &(struct fact_query){FACT_BUDGET}, check_ledger,
                       judge);
}

/* A timer may be set for a time that has passed, but the next tick must fire it. */
static bool check_timer(void *context, const struct run_row *row)
{
    struct judge *judge = context;
    if (row->wakes > judge->world->wall_ms)
        return false;
    char *name = name_of(judge, "overdue %s %" G_GINT64_FORMAT, row->id, row->wakes);
    const int64_t *ticks = g_hash_table_lookup(judge->notes, name);
    if (ticks && *ticks >= OVERDUE_TICKS_MAX)
        world_fail(judge->world, "a timer of run %s stays overdue", row->id);
    note(judge, name, number(judge, ticks ? *ticks + 1 : 1));
    return true;
}

void judge_see_tick(struct judge *judge)
{
    journal_read_runs(judge->world->journal, &(struct run_query){SELECT_WAKING}, check_timer,
                      judge);
}

void judge_see_ceiling(struct judge *judge, const char *run, int64_t max_nanousd)
{
    (run ? &run_of(judge, run)->account : &judge->shared)->ceiling_nanousd = max_nanousd;
}

void judge_see_accepted(struct judge *judge, const char *run)
{
    if (!NOTE(judge, "started %s", run))
        world_fail(judge->world, "run %s was accepted, and is not in the journal", run);
}

static void bill(struct judge *judge, struct account *account, int64_t cost_nanousd)
{
    account->bill_nanousd += cost_nanousd;
    if (account->ceiling_nanousd >= 0 && account->bill_nanousd > account->ceiling_nanousd)
        world_fail(judge->world, "%s ceiling was passed",
                   account == &judge->shared ? "the shared" : "a run's");
}

static bool is_narrow(const struct agent *agent)
{
    return agent->model && agent->model->provider->max_concurrent;
}

void judge_see_call(struct judge *judge, const char *id, const struct agent *agent, const char *key,
                    int64_t cost_nanousd)
{
    struct known_run *run = run_of(judge, id);
    if (key && NOTE(judge, "reply %s", key))
        world_fail(judge->world, "%s repeats a model call whose reply is recorded", agent->name);
    bill(judge, &run->account, cost_nanousd);
    if (run->shares)
        bill(judge, &judge->shared, cost_nanousd);
    if (is_narrow(agent) && ++judge->narrow_calls > CONCURRENT_CALLS_MAX)
        world_fail(judge->world, "a provider has more calls than its max_concurrent");
}

void judge_see_call_end(struct judge *judge, const struct agent *agent)
{
    judge->narrow_calls -= is_narrow(agent);
}

void judge_see_tool(struct judge *judge, const struct agent *agent, const struct action *action)
{
    /* A chore has no effect of its own: what it starts is judged as that runs. */
    bool may_repeat = g_str_has_suffix(action->tool, "idempotent") ||
                      g_str_equal(action->tool, "run_background") ||
                      g_str_equal(action->tool, "schedule_wakeup");
    if (g_str_equal(action->tool, "ask_user"))
        world_fail(judge->world, "%s is told to run ask_user itself", agent->name);
    if (!note(judge, name_of(judge, "ran %s", action->id), NULL) && !may_repeat)
        world_fail(judge->world, "%s runs %s a second time", agent->name, action->id);
    if (!agent->plan && !g_str_has_prefix(action->tool, "gated"))
        return;
    char *name = name_of(judge, "approved %s", action->id);
    if (g_strcmp0(g_hash_table_lookup(judge->notes, name), action->arguments) != 0)
        world_fail(judge->world, "%s runs %s with no unused approval of those arguments",
                   agent->name, action->id);
    g_hash_table_remove(judge->notes, name);
}

void judge_see_command(struct judge *judge, const char *run, const char *key, bool may_repeat)
{
    char *name = name_of(judge, "command %s", key);
    const int64_t *reruns_then = g_hash_table_lookup(judge->notes, name);
    int64_t reruns = run ? run_of(judge, run)->reruns : 0;
    if (reruns_then && *reruns_then == reruns && !may_repeat)
        world_fail(judge->world, "a %s runs again, and nobody asked for that",
                   run ? "command" : "job");
    note(judge, name, number(judge, reruns));
}

void judge_see_reply_passed_on(struct judge *judge, const char *author, const char *text)
{
    if (g_str_has_prefix(author, "reviewed") && !NOTE(judge, "approved reply %s", text))
        world_fail(judge->world, "a reply of %s is passed on with no approval", author);
}

void judge_see_notification(struct judge *judge, struct bytes event)
{
    g_autoptr(Arena) arena = arena_create();
    struct record record;
    struct error unused;
    record_unpack(event, &record, arena, &unused);
    note(judge, name_of(judge, "notified %s %" G_GINT64_FORMAT, record.run, record.run_seq), NULL);
}

void judge_see_work(struct judge *judge, const char *run)
{
    if (run_of(judge, run)->stopped)
        world_fail(judge->world, "a process is at work for %s, which has stopped", run);
}

static bool object_to_request(void *judge, UNUSED struct bytes packed)
{
    world_fail(((struct judge *)judge)->world,
               "a request is still listed, and every run has ended");
    return false;
}

void judge_conclude(struct judge *judge)
{
    EACH_VALUE (const struct known_run, run, judge->runs) {
        if (run->open_calls)
            world_fail(judge->world, "a hold was left open");
        if (run->account.charged_nanousd < run->account.bill_nanousd && !run->has_unknown_cost)
            world_fail(judge->world, "a run was charged less than it was billed");
        if (run->events_to_notify)
            world_fail(judge->world, "an event was never notified");
    }
    journal_read_facts(judge->world->journal, &(struct fact_query){FACT_PENDING}, object_to_request,
                       judge);
}
