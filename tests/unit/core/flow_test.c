/* flow_test.c - the interpreter: which participants work when, what they see, and how a run ends.
 *
 * "b#2" is the participant b in round or item 2, and "a/job" is a's job. Every row is played twice:
 * as it is, and with a restart after every move, which must make no difference. */
#include "tests/unit/core/fixture.h"

#include "broker/core/flow/advance.h"
#include "broker/core/flow/approval_requests.h"
#include "broker/core/flow/forks.h"
#include "broker/core/flow/interpreter.h"
#include "broker/core/flow/jobs.h"
#include "broker/core/flow/recovery.h"
#include "broker/core/flow/timers.h"
#include "broker/core/flow/turns.h"
#include "broker/core/ledger/ledger.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/scheduler.h"
#include "broker/core/state/transcript.h"

#define WORKER "own"
#define SOURCE 's'
#define FORK 'f'

// clang-format off
static const struct command safe = {CONSTANT_LIST(const char *const, "program"), .idempotent = true};
static const struct command unsafe = {CONSTANT_LIST(const char *const, "program")};
static const struct agent agents[] = {
    {"a", DAY_MS, .command = &safe},
    {"b", DAY_MS, .command = &safe},
    {"c", DAY_MS, .command = &safe},
    {"d", DAY_MS, .command = &safe},
    {"reviewed", DAY_MS, .command = &safe, .approve = true},
    {"periodic", DAY_MS, .command = &safe, .every_ms = 1000},
    {"limited", DAY_MS, .command = &safe, .max_turns = 1},
    {"forgetful", DAY_MS, .command = &safe, .input_json = true, .keep_turns = {true, 1}},
    {"risky", DAY_MS, .command = &unsafe},
};
// clang-format on

/* The fork, once the row has made one. */
static struct run *current_run(void)
{
    return fixture_run(FORK) ? fixture_run(FORK) : fixture_run(SOURCE);
}

static struct step with_counts(struct step step)
{
    if (!step.steps.items)
        return step;
    while (step.steps.items[step.steps.count].kind)
        step.steps.count++;
    struct step *children = arena_new(row_arena, struct step, step.steps.count);
    for (size_t i = 0; i < step.steps.count; i++)
        children[i] = with_counts(step.steps.items[i]);
    step.steps.items = children;
    return step;
}

static const struct pipeline *pipeline_of(const struct move *move)
{
    struct step flow = with_counts(*(const struct step *)move->data);
    struct pipeline pipeline = {"test", NULL, {agents, G_N_ELEMENTS(agents)}, &flow};
    return COPY(row_arena, pipeline, &pipeline);
}

static const char *name_of(const struct activation *activation)
{
    GString *name = g_string_new(activation->agent->name);
    for (const char *mark = activation->key; (mark = strchr(mark, '#')); mark++)
        g_string_append_len(name, mark, (gssize)strcspn(mark, "/"));
    g_string_append(name, activation->job ? "/job" : "");
    return arena_adopt(row_arena, g_string_free(name, FALSE));
}

/* The activation of that name that an actor is working on. */
static struct activation *at_work(const char *name)
{
    EACH_VALUE (struct activation, activation, current_run()->flow.activations)
        if (activation_held_lease(activation) && g_str_equal(name_of(activation), name))
            return activation;
    expect_text("no such activation at work", name);
    return NULL;
}

static void start(void)
{
    core->scheduler = scheduler_create();
    core->ledger = ledger_create();
    workers_take_heartbeat(core, WORKER, &(struct msg_heartbeat){WORKER, 1, 9, DAY_MS});
    recovery_start(core);
}

static void stop(void)
{
    ledger_destroy(core->ledger);
    scheduler_destroy(core->scheduler);
}

/* Actors start and exit at once. Returns whether any did. */
static bool obey_orders(void)
{
    g_autoptr(GList) actors = g_hash_table_get_values(core->scheduler->actors);
    bool any = false;
    for (GList *link = actors; link; link = link->next) {
        struct actor *actor = link->data;
        any |= actor->state == ACTOR_STARTING || actor->state == ACTOR_LEAVING;
        if (actor->state == ACTOR_STARTING)
            leases_greet(core, actor->id.text, &(struct msg){MSG_HELLO, .hello = {2}});
        else if (actor->state == ACTOR_LEAVING)
            actor_pool_remove(core, actor);
    }
    return any;
}

static void flush(void)
{
    do {
        flow_advance_dirty(core);
        leases_flush(core);
    } while (obey_orders());
    EACH_VALUE (struct run, run, core->runs.by_id)
        run_cache_write_index(core, run, false);
}

static void flush_and_restart(void)
{
    flush();
    fixture_restart();
    flush();
}

static void play_start(const struct move *move)
{
    fixture_start_run(SOURCE,
                      (struct record_run_started){.worker = WORKER, .pipeline = pipeline_of(move)});
}

static void play_fork(const struct move *move)
{
    const struct run *source = fixture_run(SOURCE);
    struct error err = {0};
    int status = forks_check(source, source->pipeline, move->who, &err);
    expect_part(status < 0 ? err.text : NULL, move->text);
    if (status < 0)
        return;
    struct run *fork = fixture_start_run(
        FORK, (struct record_run_started){.worker = WORKER, .pipeline = source->pipeline});
    interpreter_begin_fork(core, fork, source, move->who);
}

static void play_finish(const struct move *move)
{
    struct activation *activation = at_work(move->who);
    enum finish finish = (enum finish)move->number;
    const char *error = finish == FINISH_DONE ? NULL : "broke";
    if (activation->job)
        jobs_finish(core, activation, 1, &(struct turn_end){finish, "", error, false, {!error}});
    else
        turns_finish(core, activation->turn, 1,
                     (struct record_turn_finished){finish, move->text, error});
    run_mark_dirty(core, activation->run);
}

static void play_release(const struct move *move)
{
    struct activation *activation = at_work(move->who);
    expect_number(activation->live.actor->state, ACTOR_HALTING);
    core_emit_on(core, activation->turn->lease, 1,
                 (struct record){.type = RECORD_LEASE_ENDED, .lease_ended = {"released"}});
    leases_vacate(core, activation);
    run_mark_dirty(core, activation->run);
}

static void play_death(const struct move *move)
{
    struct activation *activation = at_work(move->who);
    core_emit_on(core, activation->turn->lease, 1, (struct record){.type = RECORD_COMMAND_STARTED});
    recovery_lose_actor(core, activation->live.actor, "crashed");
}

static void play_broker_tool(const struct move *move)
{
    jobs_run_broker_tool(core, at_work(move->who)->turn->lease, 1, move->data);
    run_mark_dirty(core, current_run());
}

static void play_approve(UNUSED const struct move *move)
{
    struct run *run = current_run();
    expect_number(run->approvals.pending->len, 1);
    const struct approval *approval = run->approvals.pending->pdata[0];
    approvals_close(core, approval,
                    (struct record){.type = RECORD_APPROVAL_ANSWERED,
                                    .approval_answered = {approval->request->id, VERDICT_APPROVE,
                                                          "the owner"}});
    run_mark_dirty(core, run);
}

static void play_pause(UNUSED const struct move *move)
{
    run_pause(core, current_run(), PAUSE_INTERRUPTED);
}

static void play_cancel(UNUSED const struct move *move)
{
    run_end(core, current_run(), RUN_CANCELLED, NULL);
}

static void play_resume(const struct move *move)
{
    struct record_run_resumed resumed = {WORKER, move->number != 0,
                                         .pipeline = move->data ? pipeline_of(move) : NULL};
    core_emit(core, current_run(),
              (struct record){.type = RECORD_RUN_RESUMED, .run_resumed = resumed});
    run_mark_dirty(core, current_run());
}

/* Journals a case that the reply does not select, as if the rules for choosing had since changed.
 */
static void play_recorded_case(const struct move *move)
{
    core_emit(core, current_run(),
              (struct record){.type = RECORD_ROUTE_TAKEN, .route_taken = {move->who, move->text}});
}

static void play_wait(const struct move *move)
{
    fixture_wait(move->number);
    timers_tick(core);
}

static const char *add_word(const char *words, const char *word)
{
    return arena_printf(row_arena, "%s%s%s", words, *words ? " " : "", word);
}

static void check_at_work(const struct move *move)
{
    g_autoptr(GList) names = NULL;
    const char *words = "";
    EACH_VALUE (const struct activation, activation, current_run()->flow.activations)
        if (activation_held_lease(activation))
            names = g_list_insert_sorted(names, (char *)name_of(activation), (GCompareFunc)strcmp);
    for (const GList *link = names; link; link = link->next)
        words = add_word(words, link->data);
    expect_text(words, move->text);
}

static void check_conversation(const struct move *move)
{
    const struct message *input = at_work(move->who)->turn->input;
    const struct message **messages =
        arena_new(row_arena, const struct message *, (size_t)input->depth);
    for (const struct message *at = input; at && at->depth; at = at->parent)
        messages[at->depth - 1] = at;
    const char *words = "";
    for (int64_t i = 0; i < input->depth; i++)
        words = add_word(words, messages[i]->text);
    expect_text(words, move->text);
}

static void check_transcript(const struct move *move)
{
    struct msg_page page =
        transcript_page(at_work(move->who)->turn, (struct msg_fetch){0}, row_arena);
    const char *words = "";
    EACH (entry, page.entries)
        words = add_word(words, entry->text);
    expect_text(words, move->text);
}

static void check_outputs(const struct move *move)
{
    const GArray *outputs = current_run()->flow.outputs;
    const char *words = "";
    for (guint i = 0; i < outputs->len; i++) {
        const struct yielded *output = &g_array_index(outputs, struct yielded, i);
        const char *text = output->activation->messages.reply->text;
        words = add_word(
            words, output->kind == OUTPUT_FINAL ? text : arena_printf(row_arena, "(%s)", text));
    }
    expect_text(words, move->text);
}

static void check_status(const struct move *move)
{
    const struct run *run = current_run();
    expect_text(run_status_names[run_status(run)], move->who);
    expect_part(run->lifecycle.stopped ? run->lifecycle.error : run->lifecycle.failure, move->text);
}

// clang-format off
/* These lists are counted when they are used. CONSTANT_LIST repeats its arguments, which for nested
 * steps makes clang-tidy take many minutes. */
#define STEPS(...)               .steps.items = (const struct step[]){__VA_ARGS__, {0}}
#define TURN(name)               {STEP_AGENT, #name}
#define OUTPUT(name)             {STEP_AGENT, #name, .yields = OUTPUT_FINAL}
#define INTERMEDIATE(name)       {STEP_AGENT, #name, .yields = OUTPUT_INTERMEDIATE}
#define SEQUENCE(...)            {STEP_SEQUENCE, STEPS(__VA_ARGS__)}
#define PARALLEL(...)            {STEP_PARALLEL, STEPS(__VA_ARGS__)}
/* These three decide by the field "v" of the named participant's reply. */
#define REPEAT(name, most, ...)  {STEP_REPEAT, #name, "v", "true", most, STEPS(__VA_ARGS__)}
#define ROUTE(name, ...)         {STEP_ROUTE, #name, "v", STEPS(__VA_ARGS__)}
#define FOR_EACH(name, n, ...)   {STEP_FOR_EACH, #name, "v", .jobs = (n), STEPS(__VA_ARGS__)}
#define CASE(value, name)        {STEP_AGENT, #name, .label = (value)}
#define FLOW(...)                .data = (const struct step[]){SEQUENCE(__VA_ARGS__)}

#define START(...)               {play_start, FLOW(__VA_ARGS__)}
#define SAYS(name, reply)        {play_finish, name, reply, FINISH_DONE}
#define DECIDES(name, ...)       SAYS(name, "{\"v\":" #__VA_ARGS__ "}")
#define FAILS(name)              {play_finish, name, "", FINISH_ERROR}
#define JOB_ENDS(name)           SAYS(name "/job", "")
#define JOB_IS_STOPPED(name)     {play_finish, name "/job", "", FINISH_INTERRUPTED}
#define LETS_GO(name)            {play_release, name}
#define DIES(name)               {play_death, name}
#define TOOL(name, ...)          {play_broker_tool, name, .data = &(const struct broker_tool){__VA_ARGS__}}
#define STARTS_JOB(name)         TOOL(name, BROKER_TOOL_START_JOB, "make", DAY_MS)
#define SLEEPS(name, ms)         TOOL(name, BROKER_TOOL_WAKEUP, "wake", ms)
#define APPROVE                  {play_approve}
#define PAUSE                    {play_pause}
#define CANCEL                   {play_cancel}
#define RESUME                   {play_resume}
#define RERUN                    {play_resume, .number = true}
#define RELOAD(...)              {play_resume, FLOW(__VA_ARGS__)}
#define FORK_AT(name)            {play_fork, name}
#define FORK_REFUSED(name, why)  {play_fork, name, why}
#define RECORD_CASE(node, label) {play_recorded_case, node, label}
#define WAIT(ms)                 {play_wait, .number = (ms)}

#define AT_WORK(names)           {check_at_work, .text = (names)}
#define SEES(name, messages)     {check_conversation, name, messages}
#define IS_SENT(name, entries)   {check_transcript, name, entries}
/* An intermediate output is in brackets. */
#define OUTPUTS(texts)           {check_outputs, .text = (texts)}
#define STATUS(status)           {check_status, status}
#define TROUBLE(status, error)   {check_status, status, error}

static const struct row steps[] = {
    {"a sequence takes one turn at a time, and each sees those before it",
     {START(TURN(a), TURN(b)), AT_WORK("a"), SAYS("a", "A"), AT_WORK("b"), SEES("b", "task A"),
      SAYS("b", "B"), STATUS("done")}},
    {"parallel branches work at once, and do not see each other",
     {START(PARALLEL(TURN(a), SEQUENCE(TURN(b), TURN(c)))), AT_WORK("a b"), SAYS("a", "A"),
      SAYS("b", "B"), SEES("c", "task B")}},
    {"branches join in the file's order, once all are done",
     {START(PARALLEL(TURN(a), TURN(b)), TURN(c)), SAYS("b", "B"), AT_WORK("a"), SAYS("a", "A"),
      SEES("c", "task A B"), RECORDED(2, "joined")}},
    {"a repeat goes on until its field has the value, and each round sees the last",
     {START(REPEAT(a, 5, TURN(a)), TURN(b)), DECIDES("a#1", false),
      SEES("a#2", "task {\"v\":false}"), DECIDES("a#2", true), AT_WORK("b"),
      RECORDED(2, "round_started"), RECORDED(1, "repeat_ended")}},
    {"a repeat that reaches max fails, and goes on if max is raised",
     {START(REPEAT(a, 2, TURN(a))), DECIDES("a#1", false), DECIDES("a#2", false),
      TROUBLE("failed", "after 2 rounds, the v of a is still not true"),
      RELOAD(REPEAT(a, 3, TURN(a))), AT_WORK("a#3")}},
    {"with on_max: continue, reaching max is no failure",
     {START({STEP_REPEAT, "a", "v", "true", 1, .goes_on = true, STEPS(TURN(a))}, TURN(b)),
      DECIDES("a#1", false), AT_WORK("b")}},
    {"a route takes only the case with the field's value",
     {START(TURN(a), ROUTE(a, CASE("x", b), CASE("y", c), TURN(d))), DECIDES("a", "y"),
      AT_WORK("c"), SAYS("c", "C"), STATUS("done"), RECORDED(1, "route_taken")}},
    {"a route compares numbers by their value",
     {START(TURN(a), ROUTE(a, CASE("1", b), TURN(c))), DECIDES("a", 1.0), AT_WORK("b")}},
    {"a route takes its default if no case has the value, wherever the default stands",
     {START(TURN(a), ROUTE(a, TURN(b), CASE("x", c))), DECIDES("a", "z"), AT_WORK("b")}},
    {"a route with no case for the value fails, and goes on once a case is added",
     {START(TURN(a), ROUTE(a, CASE("x", b))), DECIDES("a", "z"),
      TROUBLE("failed", "the v of a is \"z\", which has no case"),
      RELOAD(TURN(a), ROUTE(a, CASE("x", b), CASE("z", c))), AT_WORK("c")}},
    {"a route's case is read back from its record, and not worked out again",
     {START(TURN(a), ROUTE(a, CASE("x", b), CASE("y", c), TURN(d))), RECORD_CASE("/1", "y"),
      DECIDES("a", "x"), AT_WORK("c"), RECORDED(1, "route_taken")}},
    {"a step that decides by a field fails if the reply is not an object",
     {START(TURN(a), ROUTE(a, CASE("x", b))), SAYS("a", "x"),
      TROUBLE("failed", "route: the reply of a is not a JSON object")}},
    {"a for_each has at most `jobs` items open, and each sees only its own",
     {START(TURN(a), FOR_EACH(a, 2, TURN(b))), DECIDES("a", ["x","y","z"]), AT_WORK("b#1 b#2"),
      SAYS("b#2", "Y"), AT_WORK("b#1 b#3"), SEES("b#3", "task {\"v\":[\"x\",\"y\",\"z\"]} z")}},
    {"items join in the list's order",
     {START(TURN(a), FOR_EACH(a, 2, TURN(b)), TURN(c)), DECIDES("a", [1,2]), SAYS("b#2", "Y"),
      SAYS("b#1", "X"), SEES("c", "task {\"v\":[1,2]} 1 X 2 Y")}},
    {"a for_each over no items is done at once",
     {START(TURN(a), FOR_EACH(a, 2, TURN(b)), TURN(c)), DECIDES("a", []), AT_WORK("c")}},
    {"a for_each fails if its field is not an array",
     {START(TURN(a), FOR_EACH(a, 2, TURN(b))), DECIDES("a", 3),
      TROUBLE("failed", "for_each: the v of a is not an array")}},
    {"when `jobs` is lowered, the items that have begun go on, and no other begins",
     {START(TURN(a), FOR_EACH(a, 2, TURN(b))), DECIDES("a", [1,2,3]), PAUSE, LETS_GO("b#1"),
      LETS_GO("b#2"), RELOAD(TURN(a), FOR_EACH(a, 1, TURN(b))), AT_WORK("b#1 b#2"),
      SAYS("b#1", "X"), AT_WORK("b#2"), SAYS("b#2", "Y"), AT_WORK("b#3")}},
    {"each item has its own rounds of a repeat within it",
     {START(TURN(a), FOR_EACH(a, 2, REPEAT(b, 3, TURN(b)))), DECIDES("a", [1,2]),
      DECIDES("b#1#1", false), AT_WORK("b#1#2 b#2#1"), DECIDES("b#2#1", true), AT_WORK("b#1#2"),
      DECIDES("b#1#2", true), STATUS("done")}},
    {"a route within a repeat chooses anew in each round",
     {START(REPEAT(a, 3, SEQUENCE(TURN(a), ROUTE(a, CASE("false", b), CASE("true", c))))),
      DECIDES("a#1", false), SAYS("b#1", "B"), DECIDES("a#2", true), SAYS("c#2", "C"),
      STATUS("done")}},
};

static const struct row outputs[] = {
    {"an output is given once, as soon as its step is done",
     {START(OUTPUT(a), TURN(b), OUTPUT(c)), SAYS("a", "A"), OUTPUTS("A"), SAYS("b", "B"),
      SAYS("c", "C"), OUTPUTS("A C")}},
    {"the outputs of branches wait for the join, and come in the file's order",
     {START(PARALLEL(OUTPUT(a), OUTPUT(b))), SAYS("b", "B"), OUTPUTS(""), SAYS("a", "A"),
      OUTPUTS("A B")}},
    {"an intermediate output does not wait for the join",
     {START(PARALLEL(OUTPUT(a), INTERMEDIATE(b))), SAYS("b", "B"), OUTPUTS("(B)"), SAYS("a", "A"),
      OUTPUTS("(B) A")}},
    {"a repeat gives only the outputs of its last round",
     {START(REPEAT(b, 3, SEQUENCE(OUTPUT(a), TURN(b)))), SAYS("a#1", "draft"),
      DECIDES("b#1", false), SAYS("a#2", "final"), DECIDES("b#2", true), OUTPUTS("final")}},
    {"that is so for a repeat that ends before the branch beside it, too",
     {START(PARALLEL(REPEAT(b, 3, SEQUENCE(OUTPUT(a), TURN(b))), OUTPUT(c))), SAYS("a#1", "draft"),
      DECIDES("b#1", false), SAYS("a#2", "final"), DECIDES("b#2", true), SAYS("c", "C"),
      OUTPUTS("final C")}},
    {"an inner step that finished early keeps its outputs for the outer join",
     {START(TURN(a), PARALLEL(FOR_EACH(a, 2, OUTPUT(b)), OUTPUT(c))), DECIDES("a", [1,2]),
      SAYS("b#2", "Y"), SAYS("b#1", "X"), OUTPUTS(""), SAYS("c", "C"), OUTPUTS("X Y C")}},
    {"a reply under review is neither given nor passed on until it is approved",
     {START(OUTPUT(reviewed), TURN(b)), SAYS("reviewed", "R"), STATUS("waiting"), OUTPUTS(""),
      AT_WORK(""), APPROVE, OUTPUTS("R"), AT_WORK("b")}},
};

static const struct row timers[] = {
    {"a participant with a wakeup takes another turn before its reply is passed on",
     {START(TURN(a), TURN(b)), SLEEPS("a", 1000), SAYS("a", "A"), WAIT(999), STATUS("sleeping"),
      WAIT(1), SEES("a", "task A wake"), SAYS("a", "again"), SEES("b", "task A wake again")}},
    {"the end of a job gives its owner another turn",
     {START(TURN(a), TURN(b)), STARTS_JOB("a"), SAYS("a", "A"), AT_WORK("a/job"), JOB_ENDS("a"),
      AT_WORK("a"), SAYS("a", "again"), AT_WORK("b")}},
    {"`every` counts from the first turn, and one turn makes up for any that were missed",
     {START(TURN(periodic)), WAIT(300), SAYS("periodic", "1"), WAIT(699), AT_WORK(""), WAIT(1),
      SAYS("periodic", "2"), WAIT(5500), SAYS("periodic", "3"), WAIT(499), AT_WORK(""), WAIT(1),
      AT_WORK("periodic")}},
    {"a participant that has more to do after max_turns fails",
     {START(TURN(limited)), SLEEPS("limited", 1000), SAYS("limited", "L"),
      TROUBLE("failed", "raise max_turns")}},
};

static const struct row keep_turns[] = {
    {"keep_turns drops a participant's older turns, but not what came before its first",
     {START(TURN(a), TURN(forgetful)), SAYS("a", "A"), SLEEPS("forgetful", 0),
      SAYS("forgetful", "1"), SLEEPS("forgetful", 0), SAYS("forgetful", "2"),
      IS_SENT("forgetful", "task A wake 2 wake")}},
    {"keep_turns holds across rounds, and keeps what came before the repeat",
     {START(TURN(a), REPEAT(c, 5, SEQUENCE(TURN(b), TURN(forgetful), TURN(c)))), SAYS("a", "A"),
      SAYS("b#1", "B1"), SAYS("forgetful#1", "F1"), SAYS("c#1", "C1"), SAYS("b#2", "B2"),
      SAYS("forgetful#2", "F2"), SAYS("c#2", "C2"), SAYS("b#3", "B3"),
      IS_SENT("forgetful#3", "task A C1 B2 F2 C2 B3")}},
};

static const struct row trouble[] = {
    {"a failed turn fails the run, and a resume takes only that turn again",
     {START(TURN(a), TURN(b), TURN(c)), SAYS("a", "A"), FAILS("b"), TROUBLE("failed", "b: broke"),
      AT_WORK(""), RESUME, AT_WORK("b"), SEES("b", "task A")}},
    {"the branches beside a failure run to their end, and nothing after them starts",
     {START(PARALLEL(TURN(a), SEQUENCE(TURN(b), TURN(c))), TURN(d)), FAILS("a"),
      TROUBLE("running", "a: broke"), SAYS("b", "B"), SAYS("c", "C"),
      TROUBLE("failed", "a: broke"), AT_WORK(""), RECORDED(1, "run_failing"), RESUME, AT_WORK("a")}},
    {"a failure waits for another branch's job, and the turn that follows it",
     {START(PARALLEL(TURN(a), TURN(b))), STARTS_JOB("b"), SAYS("b", "B"), FAILS("a"),
      TROUBLE("sleeping", "a: broke"), JOB_ENDS("b"), SAYS("b", "again"),
      TROUBLE("failed", "a: broke")}},
    {"a failure waits for another branch's wakeup",
     {START(PARALLEL(TURN(a), TURN(b))), SLEEPS("b", 1000), SAYS("b", "B"), FAILS("a"),
      TROUBLE("sleeping", "a: broke"), WAIT(1000), SAYS("b", "again"),
      TROUBLE("failed", "a: broke")}},
    {"a failure waits for another branch's approval",
     {START(PARALLEL(TURN(a), TURN(reviewed))), SAYS("reviewed", "R"), FAILS("a"),
      TROUBLE("waiting", "a: broke"), APPROVE, TROUBLE("failed", "a: broke")}},
    {"a failure does not wait for `every`, which starts no more turns",
     {START(PARALLEL(TURN(a), TURN(b), TURN(periodic))), SAYS("periodic", "1"), FAILS("a"),
      WAIT(1000), AT_WORK("b"), SAYS("b", "B"), TROUBLE("failed", "a: broke")}},
    {"a failed participant's own job is stopped, and its end starts no turn",
     {START(TURN(a)), STARTS_JOB("a"), FAILS("a"), RECORDED(1, "run_stopping"),
      JOB_IS_STOPPED("a"), TROUBLE("failed", "a: broke"), RECORDED(1, "turn_started")}},
    {"no item begins behind one that has failed, and the error names the item",
     {START(TURN(a), FOR_EACH(a, 2, TURN(b))), DECIDES("a", [1,2,3]), FAILS("b#1"),
      SAYS("b#2", "Y"), TROUBLE("failed", "item 1: b: broke"), RESUME, AT_WORK("b#1 b#3")}},
    {"a turn whose actor dies goes to another, until three have died in a row",
     {START(TURN(a)), DIES("a"), DIES("a"), AT_WORK("a"), DIES("a"),
      TROUBLE("failed", "its actor died 3 times in a row; the last crashed")}},
    {"a command that may have had effects pauses the run until it is rerun",
     {START(TURN(risky)), DIES("risky"), TROUBLE("paused", "may have had effects"), RESUME,
      TROUBLE("paused", "may have had effects"), RERUN, AT_WORK("risky")}},
    {"such a pause waits for the turns and jobs of other branches",
     {START(PARALLEL(TURN(risky), TURN(b))), DIES("risky"), STATUS("running"), STARTS_JOB("b"),
      SAYS("b", "B"), STATUS("sleeping"), JOB_ENDS("b"), SAYS("b", "again"),
      TROUBLE("paused", "risky: ")}},
    {"such a pause does not wait for a wakeup, which is still there after it",
     {START(PARALLEL(TURN(risky), TURN(b))), SLEEPS("b", 1000), SAYS("b", "B"), DIES("risky"),
      TROUBLE("paused", "risky: "), WAIT(1000), AT_WORK(""), RERUN, AT_WORK("b risky")}},
    {"a failure counts for more than a pause",
     {START(PARALLEL(TURN(risky), TURN(b))), DIES("risky"), FAILS("b"),
      TROUBLE("failed", "b: broke")}},
    {"an interrupted run pauses once its actors have let go, and starts nothing meanwhile",
     {START(PARALLEL(TURN(a), SEQUENCE(TURN(b), TURN(c)))), PAUSE, SAYS("b", "B"), AT_WORK("a"),
      STATUS("running"), LETS_GO("a"), STATUS("paused"), RESUME, AT_WORK("a c")}},
    {"a run that finishes just as it is interrupted is done",
     {START(TURN(a)), PAUSE, SAYS("a", "A"), STATUS("done")}},
    {"cancelling a run voids its requests for approval",
     {START(TURN(reviewed)), SAYS("reviewed", "R"), CANCEL, STATUS("cancelled"),
      RECORDED(1, "approval_requested"), RECORDED(1, "approval_voided")}},
};

static const struct row forks[] = {
    {"a fork keeps the turns before its participant, and takes the rest again",
     {START(OUTPUT(a), TURN(b), TURN(c)), SAYS("a", "A"), SAYS("b", "B"), SAYS("c", "C"),
      FORK_AT("b"), RECORDED(1, "turn_kept"), OUTPUTS("A"), SEES("b", "task A"), SAYS("b", "new"),
      SEES("c", "task A new")}},
    {"a fork keeps the branch beside its participant",
     {START(PARALLEL(TURN(a), TURN(b)), TURN(c)), SAYS("a", "A"), SAYS("b", "B"), SAYS("c", "C"),
      FORK_AT("a"), AT_WORK("a"), SAYS("a", "new"), SEES("c", "task new B")}},
    {"a fork keeps every round of a repeat before its participant",
     {START(REPEAT(a, 3, TURN(a)), TURN(b)), DECIDES("a#1", false), DECIDES("a#2", true),
      SAYS("b", "B"), FORK_AT("b"), RECORDED(2, "turn_kept"), AT_WORK("b")}},
    {"a fork keeps the work of every item, beyond `jobs` too",
     {START(TURN(a), FOR_EACH(a, 1, SEQUENCE(TURN(b), TURN(c)))), DECIDES("a", [1,2]),
      SAYS("b#1", "X"), SAYS("c#1", "C"), SAYS("b#2", "Y"), SAYS("c#2", "C"), FORK_AT("c"),
      RECORDED(3, "turn_kept"), AT_WORK("c#1"), SAYS("c#1", "new"), AT_WORK("c#2")}},
    {"a fork keeps nothing after a case that skipped its participant",
     {START(TURN(a), ROUTE(a, CASE("x", b), CASE("y", c)), TURN(d)), DECIDES("a", "x"),
      SAYS("b", "B"), SAYS("d", "D"), FORK_AT("c"), AT_WORK("d")}},
    {"a fork is refused if it would do another participant's unfinished work again",
     {START(PARALLEL(TURN(a), TURN(b))), SAYS("a", "A"),
      FORK_REFUSED("a", "b has begun and not finished")}},
    {"a fork is refused at a participant that has no step",
     {START(TURN(a)), FORK_REFUSED("b", "has no step for b")}},
};
// clang-format on

static int run_tables(const struct layer *layer)
{
    return RUN_ROWS(layer, steps) + RUN_ROWS(layer, outputs) + RUN_ROWS(layer, timers) +
           RUN_ROWS(layer, keep_turns) + RUN_ROWS(layer, trouble) + RUN_ROWS(layer, forks);
}

int main(void)
{
    int failures = run_tables(&(struct layer){start, stop, flush});
    print_message("Again, with a restart after every move:\n");
    return failures + run_tables(&(struct layer){start, stop, flush_and_restart});
}
