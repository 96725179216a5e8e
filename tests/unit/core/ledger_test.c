/* ledger_test.c - holds and charges, shared budgets, admission, rate limits, providers in
 * trouble, the choice of a model, and ceilings.
 *
 * "a1" is a turn of the run "a", and also the name of its actor. Amounts are in cents, and a token
 * costs one cent. */
#include "tests/unit/core/fixture.h"

#include "broker/core/ledger/admission.h"
#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/calls.h"
#include "broker/core/ledger/ceilings.h"
#include "broker/core/ledger/ledger.h"
#include "broker/core/ledger/spend.h"
#include "common/base/money.h"

#define CENT ((int64_t)NANOUSD_PER_USD / 100)
#define CENT_A_TOKEN (CENT * 1000000)
#define MAX_TOKENS 10
#define HOUR_MS (3600 * SECOND_MS)
#define TEAM "team"

/* What a row can say of a run. */
struct terms {
    struct pipeline_budget budget;
    struct ceilings ceilings;
    struct provider provider;
    int64_t least_max_tokens;
    size_t fallbacks;          /* up to two. The first costs twice as much as the other models */
    int64_t allowance_nanousd; /* if set, its participant is Claude Code */
};

static void start(void)
{
    core->ledger = ledger_create();
    for (const char *letter = "abc"; *letter; letter++)
        if (fixture_run(*letter))
            calls_adopt(core, fixture_run(*letter));
}

static void stop(void)
{
    ledger_destroy(core->ledger);
}

static void flush(void)
{
    while (core->now.monotonic_ms >= admission_due_ms(core))
        admission_serve(core);
    budgets_flush(core);
    ledger_tick(core);
}

static const struct pipeline *pipeline_of(const struct terms *terms)
{
    static const struct rate rate = {.input = CENT_A_TOKEN, .output = CENT_A_TOKEN};
    static const struct rate dear = {.input = 2 * CENT_A_TOKEN, .output = 2 * CENT_A_TOKEN};
    struct command claude = {CONSTANT_LIST(const char *const, "claude")};
    struct provider provider = terms->provider;
    provider.name = "vendor";
    provider.api = API_OPENAI_CHAT;
    provider.base_url = "http://vendor";
    struct model model = {
        &provider, "m", {&rate, 1}, MAX_TOKENS, .least_max_tokens = terms->least_max_tokens};
    struct model fallbacks[] = {{&provider, "first", {&dear, 1}, MAX_TOKENS},
                                {&provider, "second", {&rate, 1}, MAX_TOKENS}};
    struct claude_code claude_code = {terms->allowance_nanousd};
    struct agent agent = {"agent", DAY_MS, .model = &model,
                          .fallbacks = {fallbacks, terms->fallbacks}};
    if (terms->allowance_nanousd)
        agent = (struct agent){"agent", DAY_MS, .command = &claude, .claude_code = &claude_code};
    struct step flow = {STEP_AGENT, agent.name};
    struct pipeline pipeline = {"test", NULL, {&agent, 1}, &flow, &terms->budget};
    return COPY(row_arena, pipeline, &pipeline);
}

static struct activation *activation_of(const char *name)
{
    struct run *run = fixture_run(*name);
    assert_non_null(run);
    return run_activation(run, name, run->pipeline->agents.items);
}

/* Gives the turn a lease, as the scheduler would, unless it holds one. */
static struct lease *lease_for(const char *name)
{
    struct activation *activation = activation_of(name);
    if (!activation->turn)
        core_emit_for(
            core, activation,
            (struct record){.type = RECORD_TURN_STARTED,
                            .turn_started = {activation->run->conversation.task->id, name}});
    else if (!activation_held_lease(activation))
        core_emit_on(core, activation->turn->lease, 0,
                     (struct record){.type = RECORD_TURN_RESUMED, .turn_resumed = {name}});
    g_assert(activation->turn);
    return activation->turn->lease;
}

static void play_run(const struct move *move)
{
    const struct terms *terms = move->data;
    fixture_start_run(*move->who, (struct record_run_started){.worker = WORKER_FLEET,
                                                              .ceilings = &terms->ceilings,
                                                              .pipeline = pipeline_of(terms)});
}

static void play_set(const struct move *move)
{
    budgets_set(core, move->data, "client");
}

static void play_reset(UNUSED const struct move *move)
{
    struct error err;
    expect_number(budgets_reset(core, TEAM, &(struct cause){0}, &err), 0);
}

static void play_request(const struct move *move)
{
    int64_t input_tokens = move->number - MAX_TOKENS;
    struct input_bound bounds[] = {{input_tokens}, {input_tokens}};
    admission_request(core, lease_for(move->who), 1,
                      &(struct reservation){1, input_tokens, {bounds, G_N_ELEMENTS(bounds)}});
}

/* Reports on the call that this actor was last granted. */
static void play_settle(const struct move *move)
{
    const struct msg *grant = fixture_last_sent(move->who, MSG_PROCEED);
    struct settlement settlement = *(const struct settlement *)move->data;
    assert_non_null(grant);
    settlement.call = grant->proceed.call;
    calls_settle(core, activation_of(move->who)->turn->lease, 2, &settlement, true);
}

static void play_release(const struct move *move)
{
    struct lease *lease = lease_for(move->who);
    calls_give_up(core, lease, "its actor has gone");
    core_emit_on(core, lease, 0,
                 (struct record){.type = RECORD_LEASE_ENDED, .lease_ended = {"released"}});
}

static void play_withdraw(const struct move *move)
{
    admission_withdraw(core, activation_of(move->who));
}

static void play_wait(const struct move *move)
{
    fixture_wait(move->number);
}

static void play_set_wall_clock(const struct move *move)
{
    core->now.wall_ms += move->number;
}

static void check_state(const struct move *move)
{
    const struct activation *activation = activation_of(move->who);
    const char *state = "has no request";
    if (activation->trouble.halt)
        state = activation->trouble.halt->error;
    else if (activation->turn->open_call)
        state = "is granted";
    else if (admission_obstacle(activation))
        state = arena_printf(row_arena, "%s.", admission_obstacle(activation));
    else if (activation->live.call_request)
        state = "needs an actor";
    else if (activation->turn->attempts.gave_up_report)
        state = "has given up";
    expect_part(state, move->text);
}

static void expect_cents(double spent, double unconfirmed, double held, const char *expected)
{
    expect_text(arena_printf(row_arena, "%g spent, %g unconfirmed, %g held", spent * 100,
                             unconfirmed * 100, held * 100),
                expected);
}

static void check_account(const struct move *move)
{
    const struct run_account *account = &fixture_run(*move->who)->account;
    expect_cents(money_to_usd(account->tally.cost_nanousd),
                 money_to_usd(account->tally.unconfirmed_nanousd),
                 money_to_usd(account->held_nanousd), move->text);
}

static void check_shared(const struct move *move)
{
    struct budget_row row;
    struct error err;
    expect_number(budgets_describe(core, move->who, &row, &(struct cause){0}, &err), 0);
    expect_cents(row.spent_usd.value, row.unconfirmed_usd.value, row.held_usd.value, move->text);
}

static void check_spend(const struct move *move)
{
    int64_t start_ms = (core->now.wall_ms / HOUR_MS - move->number) * HOUR_MS;
    struct msg_spend spend = spend_read(core, &(struct msg_spend_show){start_ms}, row_arena);
    struct spend_row row = {0};
    if (spend.rows.count && spend.rows.items->start == start_ms)
        row = *spend.rows.items;
    expect_cents(money_to_usd(row.cost_nanousd), money_to_usd(row.unconfirmed_nanousd), 0,
                 move->text);
}

static void play_expire_spend(UNUSED const struct move *move)
{
    spend_delete_expired(core);
}

static void check_allowance(const struct move *move)
{
    const struct msg *grant = fixture_last_sent(move->who, MSG_PROCEED);
    assert_non_null(grant);
    expect_number(grant->proceed.allowance_nanousd.value, move->number * CENT);
}

static void check_model(const struct move *move)
{
    const struct call *call = activation_of(move->who)->turn->open_call;
    expect_text(call ? call->model->name : NULL, move->text);
}

static void check_lowered_cap(const struct move *move)
{
    const struct msg *grant = fixture_last_sent(move->who, MSG_PROCEED);
    assert_non_null(grant);
    expect_number(grant->proceed.max_tokens, move->number);
}

static struct run_terms asked_for(const struct move *move)
{
    const struct terms *terms = move->data;
    return (struct run_terms){pipeline_of(terms), terms->ceilings};
}

/* Starts a run with those terms, and compares the ceilings that are then in force. */
static void expect_ceilings(struct run_terms terms, const struct move *move)
{
    const struct run *run =
        fixture_start_run(*move->who, (struct record_run_started){.worker = WORKER_FLEET,
                                                                  .ceilings = &terms.ceilings,
                                                                  .pipeline = terms.pipeline});
    struct shared_budgets shared = run_shared_budgets(run);
    expect_number(run_ceiling(run).value, move->number * CENT);
    expect_text(shared.names[0] ? shared.names[0] : shared.names[1], move->text);
}

static void check_inherited(const struct move *move)
{
    expect_ceilings(ceilings_inherit(fixture_run('a'), asked_for(move), row_arena), move);
}

static void check_reloaded(const struct move *move)
{
    expect_ceilings(ceilings_reload(fixture_run('a'), asked_for(move), row_arena), move);
}

// clang-format off
#define CENTS(count)           {true, (count) * CENT}
#define TERMS(...)             &(const struct terms){__VA_ARGS__}
#define IN_FILE(cents)         .budget.max_nanousd = CENTS(cents)
#define BY_HAND(cents)         .ceilings.max_nanousd = CENTS(cents)
#define ON_TEAM                .budget.shared = TEAM
#define PATIENT                .provider.patience_ms = HOUR_MS
#define RETRIES(count)         .provider = {.retries = (count), .retries_set = true, .patience_ms = HOUR_MS}
#define NO_BUDGET              .budget.shared = NULL
#define SETTLES(name, ...)     {play_settle, name, .data = &(const struct settlement){__VA_ARGS__}}
#define SET(name, cents, ...)  {play_set, .data = &(const struct budget_terms){name, (cents) * CENT, __VA_ARGS__}}

#define RUN(letter, ...)       {play_run, letter, .data = TERMS(__VA_ARGS__)}
#define TEAM_HAS(cents)        SET(TEAM, cents, .per = PERIOD_NONE)
#define RESET                  {play_reset}
/* The amount is the call's worst case. */
#define ASKS(name, cents)      {play_request, name, .number = (cents)}
#define USED(name, cents)      SETTLES(name, .usage = &(const struct usage){.input_tokens = (cents)}, \
                                       .reply = &(const struct reply){"reply", STOP_END})
#define SPENDS(name, cents)    ASKS(name, cents), USED(name, cents)
#define FAULT(name, kind)      SETTLES(name, .unbilled = true, .error = "boom", .fault = PROVIDER_FAULT_##kind)
#define TOLD_TO_WAIT(name, ms) SETTLES(name, .unbilled = true, .error = "429", \
                                       .fault = PROVIDER_FAULT_RATE, .retry_after_ms = (ms))
#define FAILS(name, kind)      ASKS(name, 10), FAULT(name, kind)
#define GOES_DOWN              FAILS("a1", OUTAGE), FAILS("a2", OUTAGE), FAILS("a3", OUTAGE)
#define LOSES_ACTOR(name)      {play_release, name}
#define WITHDRAWN(name)        {play_withdraw, name}
#define WAIT(ms)               {play_wait, .number = (ms)}
#define CLOCK_JUMPS(ms)        {play_set_wall_clock, .number = (ms)}

#define STATE(name, part)      {check_state, name, part}
#define GRANTED(name)          STATE(name, "is granted")
#define AWAITS_BUDGET(name)    STATE(name, "waits for other calls on its budget")
#define AWAITS_RATE(name)      STATE(name, "waits for its provider's rate limit")
#define AWAITS_MODEL(name)     STATE(name, "waits for its provider.")
#define CALLS(name, model)     {check_model, name, model}
#define LOWERED_CAP(name, cap) {check_lowered_cap, name, .number = (cap)}
#define REFUSED(name)          STATE(name, "budget exceeded")
#define AMOUNTS(spent, unconfirmed, held) #spent " spent, " #unconfirmed " unconfirmed, " #held " held"
#define ACCOUNT(letter, ...)   {check_account, letter, AMOUNTS(__VA_ARGS__)}
#define SHARED(name, ...)      {check_shared, name, AMOUNTS(__VA_ARGS__)}
#define HOURS_AGO(hours, spent, unconfirmed) {check_spend, .text = AMOUNTS(spent, unconfirmed, 0), .number = (hours)}
#define PRUNED                 {play_expire_spend}
#define ALLOWANCE(name, cents) {check_allowance, name, .number = (cents)}
/* After the run "a": the ceiling and the shared budget that a request with these terms gets. */
#define INHERITS(cents, shared, ...) {check_inherited, "b", shared, cents, TERMS(__VA_ARGS__)}
#define RELOADS(cents, ...)          {check_reloaded, "b", NULL, cents, TERMS(__VA_ARGS__)}

static const struct row charges[] = {
    {"a call holds its worst case, and is then charged what it used",
     {RUN("a", IN_FILE(100)), ASKS("a1", 60), SENT("proceed"), ACCOUNT("a", 0, 0, 60),
      USED("a1", 25), ACCOUNT("a", 25, 0, 0)}},
    {"a call is charged what it used even if that is more than it held",
     {RUN("a", IN_FILE(100)), ASKS("a1", 60), USED("a1", 130), ACCOUNT("a", 130, 0, 0)}},
    {"a settlement that is repeated is charged once",
     {TEAM_HAS(100), RUN("a", ON_TEAM), SPENDS("a1", 25), USED("a1", 25), ACCOUNT("a", 25, 0, 0),
      SHARED(TEAM, 25, 0, 0), RECORDED(1, "model_call")}},
    {"a call that the provider refused costs nothing",
     {RUN("a", IN_FILE(100)), ASKS("a1", 60), SETTLES("a1", .unbilled = true, .error = "400"),
      ACCOUNT("a", 0, 0, 0)}},
    {"a reply with no usage is charged its whole hold, as unconfirmed",
     {RUN("a", IN_FILE(100)), ASKS("a1", 60),
      SETTLES("a1", .reply = &(const struct reply){"reply", STOP_END}), ACCOUNT("a", 0, 60, 0)}},
    {"a call whose actor is lost is charged its whole hold, which counts against the ceiling",
     {RUN("a", IN_FILE(100)), ASKS("a1", 60), LOSES_ACTOR("a1"), ACCOUNT("a", 0, 60, 0),
      ASKS("a2", 41), REFUSED("a2")}},
    {"late usage replaces the unconfirmed charge",
     {TEAM_HAS(100), RUN("a", ON_TEAM), ASKS("a1", 60), LOSES_ACTOR("a1"), SHARED(TEAM, 0, 60, 0),
      USED("a1", 25), ACCOUNT("a", 25, 0, 0), SHARED(TEAM, 25, 0, 0)}},
    {"a call counts against its file's shared budget and its batch's",
     {TEAM_HAS(100), SET("batch:x", 50, .per = PERIOD_NONE),
      RUN("a", ON_TEAM, .ceilings.batch = "batch:x"), SPENDS("a1", 30), SHARED(TEAM, 30, 0, 0),
      SHARED("batch:x", 30, 0, 0), ASKS("a2", 21), STATE("a2", "the batch's budget")}},
    {"charges and holds outlast a restart",
     {TEAM_HAS(100), RUN("a", ON_TEAM), SPENDS("a1", 20), ASKS("a2", 30), ASKS("a3", 40),
      LOSES_ACTOR("a3"), RESTART, SHARED(TEAM, 20, 40, 30), USED("a2", 5), SHARED(TEAM, 25, 40, 0),
      ACCOUNT("a", 25, 40, 0)}},
    {"spend counts in the hour in which each call ended, and outlasts a restart",
     {RUN("a", IN_FILE(100)), SPENDS("a1", 20), ASKS("a1", 30), WAIT(HOUR_MS), USED("a1", 30),
      RESTART, SPENDS("a1", 10), HOURS_AGO(1, 20, 0), HOURS_AGO(0, 40, 0)}},
    {"late usage corrects the spend of the hour that had the unconfirmed charge",
     {RUN("a", IN_FILE(100)), ASKS("a1", 60), LOSES_ACTOR("a1"), HOURS_AGO(0, 0, 60), WAIT(HOUR_MS),
      RESTART, USED("a1", 25), HOURS_AGO(1, 25, 0), HOURS_AGO(0, 0, 0)}},
    {"spend is pruned only when it is more than a year old",
     {RUN("a", IN_FILE(100)), SPENDS("a1", 20), WAIT(366 * DAY_MS), PRUNED,
      HOURS_AGO(366 * 24, 20, 0), WAIT(DAY_MS), PRUNED, HOURS_AGO(367 * 24, 0, 0)}},
    {"a run is warned once, when its spending reaches the level",
     {RUN("a", .budget.warn_nanousd = CENTS(30)), SPENDS("a1", 29), RECORDED(0, "budget_warning"),
      ASKS("a1", 10), USED("a1", 1), SPENDS("a1", 20), RECORDED(1, "budget_warning")}},
    {"a shared budget warns once over all runs, and again after a reset",
     {SET(TEAM, 100, CENTS(30)), RUN("a", ON_TEAM), RUN("b", ON_TEAM), SPENDS("a1", 30),
      SPENDS("b1", 30), RECORDED(1, "budget_warning"), RESET, SHARED(TEAM, 0, 0, 0),
      SPENDS("b1", 30), RECORDED(2, "budget_warning")}},
};

static const struct row periods[] = {
    {"a daily budget starts anew at midnight UTC",
     {SET(TEAM, 100, .per = PERIOD_DAY), RUN("a", ON_TEAM), SPENDS("a1", 70),
      WAIT(12 * HOUR_MS - 1), SHARED(TEAM, 70, 0, 0), WAIT(1), SHARED(TEAM, 0, 0, 0),
      ACCOUNT("a", 70, 0, 0)}},
    {"a monthly budget starts anew on the first",
     {SET(TEAM, 100, .per = PERIOD_MONTH), RUN("a", ON_TEAM), SPENDS("a1", 70),
      WAIT(36 * HOUR_MS - 1), SHARED(TEAM, 70, 0, 0), WAIT(1), SHARED(TEAM, 0, 0, 0)}},
    {"a budget with no period never starts anew",
     {TEAM_HAS(100), RUN("a", ON_TEAM), SPENDS("a1", 70), WAIT(400 * DAY_MS),
      SHARED(TEAM, 70, 0, 0)}},
    {"a clock that goes back starts no period",
     {SET(TEAM, 100, .per = PERIOD_DAY), RUN("a", ON_TEAM), SPENDS("a1", 70), CLOCK_JUMPS(-DAY_MS),
      SHARED(TEAM, 70, 0, 0), CLOCK_JUMPS(DAY_MS), SHARED(TEAM, 70, 0, 0)}},
    {"a call that spans midnight keeps its hold, and is charged to the new day",
     {SET(TEAM, 100, .per = PERIOD_DAY), RUN("a", ON_TEAM), ASKS("a1", 60), WAIT(DAY_MS),
      SHARED(TEAM, 0, 0, 60), USED("a1", 25), SHARED(TEAM, 25, 0, 0)}},
    {"late usage for a period that is over changes only the run's account",
     {SET(TEAM, 100, .per = PERIOD_DAY), RUN("a", ON_TEAM), ASKS("a1", 60), LOSES_ACTOR("a1"),
      WAIT(DAY_MS), USED("a1", 25), SHARED(TEAM, 0, 0, 0), ACCOUNT("a", 25, 0, 0)}},
    {"a call that is lost as the first thing in a new day is corrected in that day",
     {SET(TEAM, 100, .per = PERIOD_DAY), RUN("a", ON_TEAM), ASKS("a1", 60), WAIT(DAY_MS),
      LOSES_ACTOR("a1"), USED("a1", 25), SHARED(TEAM, 25, 0, 0)}},
    {"changing a ceiling keeps the period and what has been spent",
     {SET(TEAM, 100, .per = PERIOD_DAY), RUN("a", ON_TEAM), SPENDS("a1", 70), TEAM_HAS(200),
      SHARED(TEAM, 70, 0, 0), WAIT(DAY_MS), SHARED(TEAM, 0, 0, 0)}},
};

static const struct row admission[] = {
    {"a call that fits exactly is granted", {RUN("a", IN_FILE(100)), ASKS("a1", 100), GRANTED("a1")}},
    {"a call that could never fit is refused, and that is announced once",
     {RUN("a", IN_FILE(100)), ASKS("a1", 101), REFUSED("a1"), SENT("halt"), ASKS("a2", 101),
      REFUSED("a2"), RECORDED(1, "budget_exceeded"), ACCOUNT("a", 0, 0, 0)}},
    {"a call that would fit but for other holds waits for them",
     {RUN("a", IN_FILE(100)), ASKS("a1", 60), ASKS("a2", 60), AWAITS_BUDGET("a2"), USED("a1", 40),
      GRANTED("a2")}},
    {"a waiting call is refused once the others have spent its room",
     {RUN("a", IN_FILE(100)), ASKS("a1", 60), ASKS("a2", 60), USED("a1", 41), REFUSED("a2")}},
    {"a smaller call does not pass one that waits for the same budget",
     {TEAM_HAS(100), RUN("a", ON_TEAM), RUN("b", ON_TEAM), ASKS("a1", 60), ASKS("a2", 60),
      ASKS("b1", 20), AWAITS_BUDGET("b1"), WITHDRAWN("a2"), GRANTED("b1")}},
    {"a call on another budget does pass",
     {RUN("a", IN_FILE(100)), RUN("b", IN_FILE(100)), ASKS("a1", 60), ASKS("a2", 60),
      ASKS("b1", 60), GRANTED("b1")}},
    {"raising a shared budget lets a waiting call through",
     {TEAM_HAS(100), RUN("a", ON_TEAM), ASKS("a1", 60), ASKS("a2", 60), TEAM_HAS(120),
      GRANTED("a2")}},
    {"a shared budget that does not exist allows nothing",
     {RUN("a", ON_TEAM), ASKS("a1", 10), REFUSED("a1")}},
    {"after 5 s a waiting turn gives up its actor, and keeps its position",
     {RUN("a", IN_FILE(100)), ASKS("a1", 100), ASKS("a2", 60), WAIT(4999), SENT("proceed"), WAIT(1),
      SENT("halt"), LOSES_ACTOR("a2"), ASKS("a3", 60), USED("a1", 0), STATE("a2", "needs an actor"),
      AWAITS_BUDGET("a3"), ASKS("a2", 60), GRANTED("a2"), AWAITS_BUDGET("a3")}},
    {"a turn that finds no actor holds the others back for only a second",
     {RUN("a", IN_FILE(100)), ASKS("a1", 100), ASKS("a2", 60), WAIT(5000), LOSES_ACTOR("a2"),
      ASKS("a3", 60), USED("a1", 0), WAIT(999), AWAITS_BUDGET("a3"), WAIT(1), GRANTED("a3")}},
    {"such a turn holds back no call on another budget, if its provider has no limit to share",
     {RUN("a", IN_FILE(100)), RUN("b", NO_BUDGET), ASKS("a1", 100), ASKS("a2", 60), WAIT(5000),
      LOSES_ACTOR("a2"), USED("a1", 0), ASKS("b1", 10), GRANTED("b1")}},
    {"such a turn does keep its position at a provider that has a limit",
     {RUN("a", .provider.max_concurrent = 1), ASKS("a1", 10), ASKS("a2", 10), WAIT(5000),
      LOSES_ACTOR("a2"), USED("a1", 0), ASKS("a3", 10), AWAITS_RATE("a3"), ASKS("a2", 10),
      GRANTED("a2")}},
    {"Claude Code's allowance is at most what its own budget has left",
     {RUN("a", IN_FILE(100), .allowance_nanousd = 500 * CENT), ASKS("a1", MAX_TOKENS),
      ALLOWANCE("a1", 100)}},
    {"Claude Code's allowance is at most half of what a shared budget has left",
     {TEAM_HAS(100), RUN("a", ON_TEAM, .allowance_nanousd = 500 * CENT), ASKS("a1", MAX_TOKENS),
      ALLOWANCE("a1", 50)}},
};

static const struct row rate_limits[] = {
    {"max_concurrent holds over all runs, and calls go in the order that they asked",
     {RUN("a", .provider.max_concurrent = 1), RUN("b", .provider.max_concurrent = 1),
      ASKS("a1", 10), ASKS("b1", 10), ASKS("a2", 10), AWAITS_RATE("b1"), USED("a1", 1),
      GRANTED("b1"), AWAITS_RATE("a2")}},
    {"another key has a limit of its own",
     {RUN("a", .provider.max_concurrent = 1),
      RUN("b", .provider = {.max_concurrent = 1, .api_key_env = "OTHER"}), ASKS("a1", 10),
      ASKS("b1", 10), GRANTED("b1")}},
    {"a lost call frees its place once, even if its usage comes later",
     {RUN("a", .provider.max_concurrent = 1), ASKS("a1", 10), ASKS("a2", 10), ASKS("a3", 10),
      LOSES_ACTOR("a1"), GRANTED("a2"), USED("a1", 1), AWAITS_RATE("a3")}},
    {"a call that is open at a restart still counts",
     {RUN("a", .provider.max_concurrent = 1), ASKS("a1", 10), RESTART, ASKS("a2", 10),
      AWAITS_RATE("a2"), USED("a1", 1), GRANTED("a2")}},
    {"requests_per_minute spaces calls evenly, across a restart too",
     {RUN("a", .provider.requests_per_minute = 30), SPENDS("a1", 10), RESTART, ASKS("a2", 10),
      WAIT(1999), AWAITS_RATE("a2"), WAIT(1), GRANTED("a2")}},
    {"a clock that goes back delays a call by no more than one spacing",
     {RUN("a", .provider.requests_per_minute = 30), SPENDS("a1", 10), CLOCK_JUMPS(-DAY_MS),
      ASKS("a2", 10), WAIT(2000), GRANTED("a2")}},
};

static const struct row provider_trouble[] = {
    {"a failed call waits for its backoff, across a restart too, and holds back no other",
     {RUN("a", PATIENT), FAILS("a1", OUTAGE), RESTART, ASKS("a1", 10), ASKS("a2", 10), GRANTED("a2"),
      WAIT(374), AWAITS_MODEL("a1"), WAIT(126), GRANTED("a1")}},
    {"a call with a fixed number of retries gives up after them",
     {RUN("a", RETRIES(1)), FAILS("a1", OUTAGE), WAIT(500), STATE("a1", "has no request"),
      FAILS("a1", OUTAGE), STATE("a1", "has given up")}},
    {"after three failures in a row, one probe is let through a second later",
     {RUN("a", PATIENT), GOES_DOWN, ASKS("a4", 10), ASKS("a5", 10), WAIT(999), AWAITS_MODEL("a4"),
      WAIT(1), GRANTED("a4"), WAIT(3000), AWAITS_MODEL("a5")}},
    {"a success between failures starts their count again",
     {RUN("a", PATIENT), FAILS("a1", OUTAGE), FAILS("a2", OUTAGE), SPENDS("a3", 10),
      FAILS("a4", OUTAGE), ASKS("a5", 10), GRANTED("a5")}},
    {"bad replies say nothing about the provider",
     {RUN("a", PATIENT), FAILS("a1", REPLY), FAILS("a2", REPLY), FAILS("a3", REPLY), ASKS("a4", 10),
      GRANTED("a4")}},
    {"each failed probe doubles the gap",
     {RUN("a", PATIENT), GOES_DOWN, WAIT(1000), FAILS("a4", OUTAGE), ASKS("a5", 10), WAIT(1999),
      AWAITS_MODEL("a5"), WAIT(1), FAULT("a5", OUTAGE), ASKS("a6", 10), WAIT(3999),
      AWAITS_MODEL("a6"), WAIT(1), GRANTED("a6")}},
    {"a probe that is lost with its actor makes way for another",
     {RUN("a", PATIENT), GOES_DOWN, WAIT(1000), ASKS("a4", 10), ASKS("a5", 10), AWAITS_MODEL("a5"),
      LOSES_ACTOR("a4"), GRANTED("a5")}},
    {"once a probe succeeds, the calls that waited go one by one",
     {RUN("a", PATIENT), GOES_DOWN, WAIT(1000), ASKS("a4", 10), ASKS("a5", 10), ASKS("a6", 10),
      USED("a4", 1), WAIT(50), GRANTED("a5"), AWAITS_MODEL("a6"), WAIT(50), GRANTED("a6")}},
    {"after a 429 calls are paced, and another 429 slows them by half",
     {RUN("a", PATIENT), FAILS("a1", RATE), ASKS("a2", 10), WAIT(49), AWAITS_MODEL("a2"), WAIT(1),
      USED("a2", 1), WAIT(50), FAILS("a3", RATE), ASKS("a4", 10), WAIT(73), AWAITS_MODEL("a4"),
      WAIT(1), GRANTED("a4")}},
    {"calls that are refused together slow the pace only once",
     {RUN("a", PATIENT), ASKS("a1", 10), ASKS("a2", 10), FAULT("a1", RATE), FAULT("a2", RATE),
      ASKS("a3", 10), WAIT(50), GRANTED("a3")}},
    {"a Retry-After holds back every run's calls, across a restart too",
     {RUN("a", PATIENT), RUN("b", PATIENT), ASKS("a1", 10), TOLD_TO_WAIT("a1", 3000), RESTART,
      ASKS("b1", 10), WAIT(2999), AWAITS_MODEL("b1"), WAIT(1), GRANTED("b1")}},
    {"a turn gives up its actor at once for a long Retry-After",
     {RUN("a", PATIENT), ASKS("a1", 10), TOLD_TO_WAIT("a1", 60000), ASKS("a1", 10),
      SENT("proceed halt"), AWAITS_MODEL("a1")}},
    {"a turn stops when its provider has been in trouble for all of its patience",
     {RUN("a", .provider.patience_ms = 4000), GOES_DOWN, WAIT(1000), ASKS("a4", 10), ASKS("a1", 10),
      WAIT(2999), AWAITS_MODEL("a1"), WAIT(1),
      STATE("a1", "did not recover within patience_s (4): boom")}},
    {"a turn stops at once if it is asked to wait past its patience",
     {RUN("a", PATIENT), ASKS("a1", 10), TOLD_TO_WAIT("a1", 2 * HOUR_MS), ASKS("a1", 10),
      STATE("a1", "asks for a wait of 7200 s more")}},
    {"an address that has never answered is not waited for",
     {RUN("a", PATIENT), FAILS("a1", UNREACHABLE), STATE("a1", "has given up")}},
    {"an address that has ever answered is waited for, across a restart too",
     {RUN("a", PATIENT), SPENDS("a1", 10), RESTART, FAILS("a1", UNREACHABLE),
      STATE("a1", "has no request"), ASKS("a1", 10), WAIT(500), GRANTED("a1")}},
};

static const struct row call_choices[] = {
    {"fallbacks are tried in their order, and then the call gives up",
     {RUN("a", PATIENT, .fallbacks = 2), ASKS("a1", 10), CALLS("a1", "m"), FAULT("a1", NO_MODEL),
      ASKS("a1", 10), CALLS("a1", "first"), FAULT("a1", NO_MODEL), RESTART, ASKS("a1", 10),
      CALLS("a1", "second"), FAULT("a1", NO_MODEL), STATE("a1", "has given up")}},
    {"a fallback holds and costs its own price, and the next call is the agent's model's again",
     {RUN("a", PATIENT, .fallbacks = 2), FAILS("a1", NO_MODEL), ASKS("a1", 20),
      ACCOUNT("a", 0, 0, 40), USED("a1", 5), ACCOUNT("a", 10, 0, 0), ASKS("a1", 10),
      CALLS("a1", "m")}},
    {"one failure is tried again at the same model",
     {RUN("a", PATIENT, .fallbacks = 2), FAILS("a1", OUTAGE), ASKS("a1", 10), WAIT(500),
      CALLS("a1", "m")}},
    {"while a model is down its calls fall back at once, except for the probe",
     {RUN("a", PATIENT, .fallbacks = 2), GOES_DOWN, ASKS("a4", 10), CALLS("a4", "first"), WAIT(1000),
      ASKS("a5", 10), CALLS("a5", "m"), ASKS("a6", 10), CALLS("a6", "first")}},
    {"a short Retry-After is waited for",
     {RUN("a", PATIENT, .fallbacks = 2), ASKS("a1", 10), TOLD_TO_WAIT("a1", 5000), ASKS("a2", 10),
      AWAITS_MODEL("a2")}},
    {"a longer Retry-After sends calls to the fallback",
     {RUN("a", PATIENT, .fallbacks = 2), ASKS("a1", 10), TOLD_TO_WAIT("a1", 5001), ASKS("a2", 10),
      CALLS("a2", "first")}},
    {"a model with no credit is passed over for a minute",
     {RUN("a", PATIENT, .fallbacks = 2), FAILS("a1", CREDIT), WAIT(59999), ASKS("a2", 10),
      CALLS("a2", "first"), WAIT(1), ASKS("a3", 10), CALLS("a3", "m")}},
    {"a fallback that the budget cannot afford is left out",
     {RUN("a", PATIENT, IN_FILE(30), .fallbacks = 2), GOES_DOWN, ASKS("a4", 20),
      CALLS("a4", "second")}},
    {"that is so after the agent's own model has been given up, too",
     {RUN("a", PATIENT, IN_FILE(30), .fallbacks = 2), FAILS("a1", NO_MODEL), ASKS("a1", 20),
      CALLS("a1", "second")}},
    {"a default output cap is left alone while it fits",
     {RUN("a", IN_FILE(20), .least_max_tokens = 4), ASKS("a1", 20), LOWERED_CAP("a1", 0)}},
    {"a default output cap shrinks to what the budget has left",
     {RUN("a", IN_FILE(27), .least_max_tokens = 4), SPENDS("a1", 10), ASKS("a1", 20),
      LOWERED_CAP("a1", 7), ACCOUNT("a", 10, 0, 17)}},
    {"it shrinks as far as its least",
     {RUN("a", IN_FILE(14), .least_max_tokens = 4), ASKS("a1", 20), LOWERED_CAP("a1", 4)}},
    {"below that the call is refused",
     {RUN("a", IN_FILE(13), .least_max_tokens = 4), ASKS("a1", 20), REFUSED("a1")}},
    {"it does not shrink for other calls' holds, but waits for them",
     {RUN("a", IN_FILE(37), .least_max_tokens = 4), ASKS("a1", 20), ASKS("a2", 20),
      AWAITS_BUDGET("a2"), USED("a1", 1), LOWERED_CAP("a2", 0)}},
};

static const struct row ceilings[] = {
    {"a file that leaves out the earlier run's ceiling and shared budget still has both",
     {RUN("a", IN_FILE(100), ON_TEAM), INHERITS(100, TEAM, NO_BUDGET)}},
    {"a request that leaves out a ceiling given by hand, or a batch's, still has both",
     {RUN("a", BY_HAND(50), .ceilings.batch = "batch:x"), INHERITS(50, "batch:x", IN_FILE(100))}},
    {"a new amount and a new name replace the old ones",
     {RUN("a", BY_HAND(50), ON_TEAM), INHERITS(70, "other", BY_HAND(70), .budget.shared = "other")}},
    {"a reload that leaves the file's ceiling alone keeps the one given by hand",
     {RUN("a", IN_FILE(100), BY_HAND(50)), RELOADS(50, IN_FILE(100))}},
    {"a reload that raises the file's ceiling replaces the one given by hand",
     {RUN("a", IN_FILE(100), BY_HAND(50)), RELOADS(200, IN_FILE(200))}},
    {"a reload that lowers the file's ceiling never loosens the run's",
     {RUN("a", IN_FILE(100), BY_HAND(50)), RELOADS(50, IN_FILE(80))}},
    {"a reload that lowers the file's ceiling below the run's tightens it",
     {RUN("a", IN_FILE(100), BY_HAND(50)), RELOADS(20, IN_FILE(20))}},
    {"an amount given with the reload wins over the file's",
     {RUN("a", IN_FILE(100)), RELOADS(60, IN_FILE(200), BY_HAND(60))}},
};
// clang-format on

int main(void)
{
    static const struct layer layer = {start, stop, flush};
    return RUN_ROWS(&layer, charges) + RUN_ROWS(&layer, periods) + RUN_ROWS(&layer, admission) +
           RUN_ROWS(&layer, rate_limits) + RUN_ROWS(&layer, provider_trouble) +
           RUN_ROWS(&layer, call_choices) + RUN_ROWS(&layer, ceilings);
}
