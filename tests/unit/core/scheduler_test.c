/* scheduler_test.c - ready queues, the choice of a worker, the actor pool and leases.
 *
 * "a1" is an activation of the run "a". The run "p" is on the private worker "own". Every other run
 * is on the fleet, and comes from a client of its own. */
#include "tests/unit/core/fixture.h"

#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/scheduler.h"
#include "broker/core/scheduler/worker_match.h"
#include "common/pipeline/pipeline.h"

#define TIMEOUT_MS (30 * SECOND_MS)

// clang-format off
#define TEXTS_OF(...) CONSTANT_LIST(const char *const, __VA_ARGS__)
static const struct command program = {TEXTS_OF("program")};
static const struct provider provider = {"vendor", API_OPENAI_CHAT, "http://vendor", "VENDOR_KEY"};
static const struct model model = {&provider, "m", .max_tokens = 10};

static const struct pipeline pipeline = {
    "test",
    .flow = &(const struct step){STEP_AGENT, "plain"},
    .agents = CONSTANT_LIST(const struct agent,
        {"plain", TIMEOUT_MS, .command = &program},
        {"other", TIMEOUT_MS, .command = &program},
        {"tagged", TIMEOUT_MS, TEXTS_OF("gpu"), .command = &program},
        {"keyed", TIMEOUT_MS, .model = &model},
        {"served", TIMEOUT_MS, .external = &(const struct external){"search"}}),
};
// clang-format on

/* The id of the actor that each activation had last, by the activation's name. */
static GHashTable *last_actors;
static int64_t stuck_count;

static struct activation *activation_of(const char *name)
{
    struct activation *activation = g_hash_table_lookup(fixture_run(*name)->flow.activations, name);
    assert_non_null(activation);
    return activation;
}

static const char *actor_id_of(const char *name)
{
    const char *id = g_hash_table_lookup(last_actors, name);
    assert_non_null(id);
    return id;
}

static void start(void)
{
    core->scheduler = scheduler_create();
    last_actors = g_hash_table_new(g_str_hash, g_str_equal);
    stuck_count = 0;
}

static void stop(void)
{
    scheduler_destroy(core->scheduler);
    g_hash_table_unref(last_actors);
}

static void flush(void)
{
    leases_flush(core);
    for (struct actor *actor; (actor = leases_next_new(core));)
        actor_send_order(core, actor);
    EACH_VALUE (const struct actor, actor, core->scheduler->actors)
        if (actor->activation)
            g_hash_table_insert(last_actors, arena_text(row_arena, actor->activation->key),
                                arena_text(row_arena, actor->id.text));
}

static void play_heartbeat(const struct move *move)
{
    workers_take_heartbeat(
        core, move->who,
        &(struct msg_heartbeat){move->who, 1, move->number, DAY_MS, .fleet = move->data});
}

static void play_drain(const struct move *move)
{
    workers_take_heartbeat(
        core, move->who,
        &(struct msg_heartbeat){move->who, 1, 1, DAY_MS, .exit_policy = EXIT_POLICY_DRAINING});
}

static void play_request(const struct move *move)
{
    char letter = *move->who;
    struct run *run = fixture_run(letter);
    if (!run)
        run = fixture_start_run(
            letter, (struct record_run_started){.worker = letter == 'p' ? "own" : WORKER_FLEET,
                                                .group = (char[]){letter, '\0'},
                                                .pipeline = &pipeline});
    struct activation *activation =
        run_activation(run, move->who, pipeline_agent(run->pipeline, move->text));
    activation->messages.prompt = run->conversation.task;
    run->live.working = true;
    leases_request(core, activation, move->number != 0);
}

static void play_hello(const struct move *move)
{
    leases_greet(core, actor_id_of(move->who), &(struct msg){MSG_HELLO, .hello = {2}});
}

static void play_stray_hello(UNUSED const struct move *move)
{
    leases_greet(core, "stranger", &(struct msg){MSG_HELLO, .hello = {2}});
}

static void end_lease(const struct move *move, struct record record)
{
    struct activation *activation = activation_of(move->who);
    activation->live.actor->has_children = move->number != 0;
    core_emit_on(core, activation_held_lease(activation), 1, record);
    leases_vacate(core, activation);
}

static void play_finish(const struct move *move)
{
    end_lease(move, (struct record){.type = RECORD_TURN_FINISHED,
                                    .turn_finished = {FINISH_DONE, "reply"}});
}

static void play_release(const struct move *move)
{
    end_lease(move, (struct record){.type = RECORD_LEASE_ENDED, .lease_ended = {"released"}});
}

static void play_use_files(const struct move *move)
{
    core_emit_on(core, activation_held_lease(activation_of(move->who)), 1,
                 (struct record){.type = RECORD_COMMAND_STARTED});
}

static void play_withdraw(const struct move *move)
{
    leases_vacate(core, activation_of(move->who));
}

static void play_halt(const struct move *move)
{
    leases_halt(core, activation_of(move->who));
}

static void play_exit(const struct move *move)
{
    actor_pool_remove(core, actor_pool_find(core, actor_id_of(move->who)));
}

static void play_approvals(const struct move *move)
{
    activation_of(move->who)->pending_approvals = (size_t)move->number;
    leases_track_approval_wait(core, activation_of(move->who));
}

static void play_wait(const struct move *move)
{
    g_autoptr(GPtrArray) stuck = g_ptr_array_new();
    fixture_wait(move->number);
    actor_pool_tick(core, stuck);
    stuck_count = stuck->len;
}

static void play_adopt(const struct move *move)
{
    leases_adopt(core, fixture_run(*move->who));
}

static void check_state(const struct move *move)
{
    static const char *const names[] = {
        [ACTOR_STARTING] = "starting", [ACTOR_LEASED] = "leased", [ACTOR_HALTING] = "halting",
        [ACTOR_WARM] = "warm",         [ACTOR_PARKED] = "parked", [ACTOR_LEAVING] = "leaving",
        [ACTOR_KILLING] = "killing"};
    const char *id = g_hash_table_lookup(last_actors, move->who);
    const struct actor *actor = id ? actor_pool_find(core, id) : NULL;
    const char *state = actor ? names[actor->state] : "without an actor";
    expect_text(activation_of(move->who)->live.queue ? "queued" : state, move->text);
}

static void check_worker(const struct move *move)
{
    const struct actor *actor = activation_of(move->who)->live.actor;
    expect_text(actor ? actor->worker->id.text : NULL, move->text);
}

static void check_same_actor(const struct move *move)
{
    expect_text(actor_id_of(move->who), actor_id_of(move->text));
}

static void check_obstacle(const struct move *move)
{
    struct obstacle obstacle = worker_match_obstacle(core, fixture_run(*move->who), row_arena);
    const char *text = obstacle.text;
    if (text && obstacle.cause->kind == CAUSE_MISSING_TAGS)
        text = arena_printf(row_arena, "%s: %s", text, obstacle.cause->tags.items[0]);
    expect_part(text, move->text);
}

static void check_kill_reason(const struct move *move)
{
    expect_part(actor_pool_find(core, actor_id_of(move->who))->kill_reason, move->text);
}

static void check_may_work(const struct move *move)
{
    expect_number(lease_may_begin_work(activation_of(move->who)->turn->lease), move->number);
}

static void check_assignment(const struct move *move)
{
    const struct msg *sent = fixture_last_sent(actor_id_of(move->who), MSG_ASSIGN);
    assert_non_null(sent);
    expect_number(sent->lease, activation_held_lease(activation_of(move->who))->epoch);
    expect_number(sent->lease > sent->assign.turn, move->number);
    expect_text(sent->assign.agent->name, move->text);
}

static void check_busy(const struct move *move)
{
    expect_number(scheduler_busy_slots(core), move->number);
}

static void check_stuck(const struct move *move)
{
    expect_number(stuck_count, move->number);
}

// clang-format off
#define PRIVATE(id, slots)      {play_heartbeat, id, .number = (slots)}
#define OFFERS(id, slots, ...)  {play_heartbeat, id, NULL, slots, &(const struct offer){__VA_ARGS__}}
#define FLEET(id, slots)        OFFERS(id, slots, id)
#define DRAINS(id)              {play_drain, id}
#define ASKS(name)              {play_request, name, "plain"}
#define ASKS_AS(name, agent)    {play_request, name, agent}
#define ASKS_URGENTLY(name)     {play_request, name, "plain", true}
#define HELLO(name)             {play_hello, name}
#define STRAY_HELLO             {play_stray_hello}
#define LEASES(name)            ASKS(name), HELLO(name)
#define USES_FILES(name)        {play_use_files, name}
#define FINISHES(name)          {play_finish, name}
#define KEEPS_CHILDREN(name)    {play_finish, name, .number = true}
#define RELEASES(name)          {play_release, name}
#define WITHDRAWN(name)         {play_withdraw, name}
#define HALTED(name)            {play_halt, name}
#define EXITS(name)             {play_exit, name}
#define APPROVALS(name, count)  {play_approvals, name, .number = (count)}
#define WAIT(ms)                {play_wait, .number = (ms)}
#define ADOPTED(run)            {play_adopt, run}

#define IS(name, state)         {check_state, name, state}
#define IS_ON(name, worker)     {check_worker, name, worker}
#define SAME_ACTOR(name, other) {check_same_actor, name, other}
#define OBSTACLE(run, part)     {check_obstacle, run, part}
#define KILLED_AS(name, part)   {check_kill_reason, name, part}
#define MAY_WORK(name, may)     {check_may_work, name, .number = (may)}
#define FIRST_LEASE(name)       {check_assignment, name, "plain", false}
#define LATER_LEASE(name)       {check_assignment, name, "plain", true}
#define BUSY_SLOTS(count)       {check_busy, .number = (count)}
#define STUCK(count)            {check_stuck, .number = (count)}

static const struct row ready_queues[] = {
    {"one client's turns are served in the order that they asked",
     {ASKS("a1"), ASKS("a2"), ASKS("a3"), FLEET("w", 1), IS("a1", "starting"), IS("a2", "queued"),
      HELLO("a1"), FINISHES("a1"), IS("a2", "leased"), IS("a3", "queued")}},
    {"clients take turns, however many one of them has queued",
     {ASKS("a1"), ASKS("a2"), ASKS("a3"), ASKS("b1"), ASKS("b2"), FLEET("w", 1), HELLO("a1"),
      FINISHES("a1"), IS("b1", "leased"), FINISHES("b1"), IS("a2", "leased"), FINISHES("a2"),
      IS("b2", "leased"), IS("a3", "queued")}},
    {"slots that come free together are shared between clients",
     {ASKS("a1"), ASKS("a2"), ASKS("a3"), ASKS("b1"), FLEET("w", 3), IS("a1", "starting"),
      IS("b1", "starting"), IS("a2", "starting"), IS("a3", "queued")}},
    {"an urgent turn goes to the front of its queue",
     {ASKS("a1"), ASKS_URGENTLY("a2"), FLEET("w", 1), IS("a2", "starting"), IS("a1", "queued")}},
    {"a turn that no worker can take holds up no other",
     {FLEET("w", 1), ASKS_AS("a1", "tagged"), ASKS("a2"), IS("a1", "queued"), IS("a2", "starting")}},
    {"asking twice takes one slot",
     {ASKS("a1"), ASKS("a1"), FLEET("w", 2), ASKS("a1"), SENT("spawn"), BUSY_SLOTS(1)}},
    {"a turn that is withdrawn from its queue gets no actor",
     {ASKS("a1"), ASKS("a2"), WITHDRAWN("a1"), FLEET("w", 2), IS("a1", "without an actor"),
      IS("a2", "starting")}},
    {"a private worker starts four actors at a time",
     {PRIVATE("own", 9), ASKS("p1"), ASKS("p2"), ASKS("p3"), ASKS("p4"), ASKS("p5"),
      IS("p4", "starting"), IS("p5", "queued"), HELLO("p1"), IS("p5", "starting")}},
    {"a fleet's worker starts actors for all of its slots at once",
     {FLEET("w", 9), ASKS("a1"), ASKS("a2"), ASKS("a3"), ASKS("a4"), ASKS("a5"),
      IS("a5", "starting")}},
};

static const struct row worker_matching[] = {
    {"a private run goes only to its own worker",
     {FLEET("w", 5), PRIVATE("another", 5), ASKS("p1"), IS("p1", "queued"), PRIVATE("own", 1),
      IS_ON("p1", "own")}},
    {"a private worker takes nothing from the fleet",
     {PRIVATE("own", 5), ASKS("a1"), IS("a1", "queued"), OBSTACLE("a", "no worker has joined")}},
    {"the worker with the most free slots is chosen",
     {FLEET("v", 2), FLEET("w", 3), ASKS("a1"), IS_ON("a1", "w"), FLEET("v", 4), ASKS("a2"),
      IS_ON("a2", "v")}},
    {"a worker must have the participant's tags",
     {FLEET("v", 5), ASKS_AS("a1", "tagged"), OBSTACLE("a", "the tags of tagged: gpu"),
      OFFERS("w", 1, "w", .tags = TEXTS_OF("big", "gpu")), IS_ON("a1", "w")}},
    {"a worker must have the provider's key",
     {FLEET("v", 5), ASKS_AS("a1", "keyed"), OBSTACLE("a", "has VENDOR_KEY set"),
      OFFERS("w", 1, "w", .variables = TEXTS_OF("VENDOR_KEY")), IS_ON("a1", "w")}},
    {"a worker that is only full is no obstacle",
     {FLEET("w", 1), ASKS("a1"), ASKS("a2"), IS("a2", "queued"), OBSTACLE("a", NULL)}},
    {"a draining worker is given nothing new",
     {FLEET("w", 1), DRAINS("w"), ASKS("a1"), IS("a1", "queued")}},
    {"a participant that has used files waits for that workspace",
     {FLEET("v", 1), LEASES("a1"), USES_FILES("a1"), FINISHES("a1"), DRAINS("v"), FLEET("w", 5),
      ASKS("a2"), IS("a2", "queued"), OBSTACLE("a", "the files of the workspace v"),
      OFFERS("x", 1, "v"), IS_ON("a2", "x")}},
    {"a later participant goes where a command used files",
     {FLEET("v", 1), LEASES("a1"), USES_FILES("a1"), FINISHES("a1"), FLEET("w", 5),
      ASKS_AS("a2", "other"), IS_ON("a2", "v")}},
    {"a later participant goes elsewhere if a command's workspace has no worker",
     {FLEET("v", 1), LEASES("a1"), USES_FILES("a1"), FINISHES("a1"), DRAINS("v"), FLEET("w", 5),
      ASKS_AS("a2", "other"), IS_ON("a2", "w")}},
    {"an external participant goes to the process that serves it, one turn at a time",
     {FLEET("v", 5), ASKS_AS("a1", "served"), OBSTACLE("a", "no process serves search"),
      OFFERS("s", 5, "s", TEXTS_OF("search")), IS_ON("a1", "s"), SENT("assign"),
      ASKS_AS("a2", "served"), IS("a2", "queued"), FINISHES("a1"), IS("a2", "leased")}},
    {"a process that serves a participant takes no other turns",
     {OFFERS("s", 5, "s", TEXTS_OF("search")), ASKS("a1"), IS("a1", "queued")}},
};

static const struct row actor_pool[] = {
    {"a warm actor takes the same participant's turn in another run",
     {FLEET("w", 1), LEASES("a1"), FINISHES("a1"), IS("a1", "warm"), BUSY_SLOTS(0), ASKS("b1"),
      SAME_ACTOR("b1", "a1"), SENT("spawn assign assign")}},
    {"a warm actor takes no other participant's turn",
     {FLEET("w", 1), LEASES("a1"), FINISHES("a1"), ASKS_AS("a2", "other"), IS("a1", "warm"),
      IS("a2", "starting")}},
    {"the actor that was used last is reused first",
     {FLEET("w", 2), LEASES("a1"), LEASES("a2"), FINISHES("a1"), FINISHES("a2"), ASKS("a3"),
      SAME_ACTOR("a3", "a2")}},
    {"a warm actor is dismissed after a minute, and killed if it has not gone 5 s later",
     {FLEET("w", 1), LEASES("a1"), FINISHES("a1"), WAIT(59999), IS("a1", "warm"),
      SENT("spawn assign"), WAIT(1), SENT("dismiss"), WAIT(4999), IS("a1", "leaving"), WAIT(1),
      IS("a1", "killing")}},
    {"an actor with children is parked for its own activation, for as long as it takes",
     {FLEET("w", 2), LEASES("a1"), KEEPS_CHILDREN("a1"), ASKS("a2"), IS("a2", "starting"),
      WAIT(DAY_MS), IS("a1", "parked"), ASKS("a1"), IS("a1", "leased")}},
    {"a turn goes back to its parked actor, even if another worker has more room",
     {FLEET("v", 1), LEASES("a1"), KEEPS_CHILDREN("a1"), FLEET("w", 5), ASKS("a1"),
      IS_ON("a1", "v")}},
    {"an order is repeated each second until it shows an effect",
     {FLEET("w", 1), ASKS("a1"), WAIT(999), SENT("spawn"), WAIT(1), SENT("spawn"), HELLO("a1"),
      WAIT(1000), SENT("assign assign"), USES_FILES("a1"), WAIT(1000), SENT("")}},
    {"an actor that does not start in a minute is killed",
     {FLEET("w", 1), ASKS("a1"), WAIT(59999), IS("a1", "starting"), SENT("spawn spawn"), WAIT(1),
      SENT("kill"), KILLED_AS("a1", "did not start")}},
    {"an actor is killed 10 s after its participant's time limit",
     {FLEET("w", 1), LEASES("a1"), WAIT(TIMEOUT_MS + 9999), IS("a1", "leased"), WAIT(1),
      IS("a1", "killing"), KILLED_AS("a1", "overran")}},
    {"an actor that does not halt in 5 s is killed",
     {FLEET("w", 1), LEASES("a1"), HALTED("a1"), WAIT(4999), IS("a1", "halting"), WAIT(1),
      KILLED_AS("a1", "did not stop")}},
    {"an actor that is being killed keeps its slot until it has exited",
     {FLEET("w", 1), ASKS("a1"), ASKS("a2"), WAIT(60000), IS("a2", "queued"), EXITS("a1"),
      IS("a2", "starting")}},
    {"an external actor that overruns cannot be killed, so it is reported as stuck",
     {OFFERS("s", 1, "s", TEXTS_OF("search")), ASKS_AS("a1", "served"), WAIT(TIMEOUT_MS + 9999),
      STUCK(0), WAIT(1), STUCK(1), IS("a1", "leased")}},
    {"at the broker's limit of actors, here six, a turn waits",
     {FLEET("w", 9), ASKS("a1"), ASKS("a2"), ASKS("a3"), ASKS("a4"), ASKS("a5"), ASKS("a6"),
      ASKS("a7"), IS("a6", "starting"), IS("a7", "queued")}},
    {"at that limit, a warm actor makes way for another participant",
     {FLEET("w", 9), LEASES("a1"), ASKS("a2"), ASKS("a3"), ASKS("a4"), ASKS("a5"), ASKS("a6"),
      FINISHES("a1"), ASKS_AS("a7", "other"), IS("a1", "leaving"), IS("a7", "starting")}},
    {"at that limit, a parked actor makes way once it has exited",
     {FLEET("w", 9), LEASES("a1"), ASKS("a2"), ASKS("a3"), ASKS("a4"), ASKS("a5"), ASKS("a6"),
      KEEPS_CHILDREN("a1"), ASKS("a7"), IS("a1", "leaving"), IS("a7", "queued"), EXITS("a1"),
      IS("a7", "starting")}},
};

static const struct row leases[] = {
    {"a turn starts only when its actor says hello",
     {FLEET("w", 1), ASKS("a1"), RECORDED(0, "turn_started"), HELLO("a1"),
      RECORDED(1, "turn_started"), FIRST_LEASE("a1"), MAY_WORK("a1", true)}},
    {"a repeated hello gets the same lease again",
     {FLEET("w", 1), LEASES("a1"), HELLO("a1"), SENT("spawn assign assign"), FIRST_LEASE("a1"),
      RECORDED(1, "turn_started")}},
    {"an unknown actor is dismissed", {STRAY_HELLO, SENT("dismiss")}},
    {"an actor whose turn was withdrawn while it started frees its slot, and is dismissed",
     {FLEET("w", 1), ASKS("a1"), WITHDRAWN("a1"), BUSY_SLOTS(0), HELLO("a1"),
      SENT("spawn dismiss"), RECORDED(0, "turn_started")}},
    {"an unfinished turn is resumed under a later epoch",
     {FLEET("w", 1), LEASES("a1"), RELEASES("a1"), MAY_WORK("a1", false), ASKS("a1"),
      LATER_LEASE("a1"), RECORDED(1, "turn_started"), RECORDED(1, "turn_resumed")}},
    {"an actor that has been told to halt may begin nothing",
     {FLEET("w", 1), LEASES("a1"), USES_FILES("a1"), HALTED("a1"), SENT("spawn assign halt"),
      MAY_WORK("a1", false), RELEASES("a1"), IS("a1", "warm")}},
    {"an actor that waits for a person takes no slot",
     {FLEET("w", 1), LEASES("a1"), ASKS("a2"), APPROVALS("a1", 1), IS("a2", "starting"),
      BUSY_SLOTS(1), APPROVALS("a1", 0), BUSY_SLOTS(2)}},
    {"the time limit stands still while an actor waits for a person",
     {FLEET("w", 1), LEASES("a1"), APPROVALS("a1", 1), WAIT(DAY_MS), APPROVALS("a1", 0),
      WAIT(TIMEOUT_MS + 9999), IS("a1", "leased"), WAIT(1), IS("a1", "killing")}},
    {"a new lease gets no extra time for what an earlier one waited",
     {FLEET("w", 1), LEASES("a1"), APPROVALS("a1", 1), WAIT(DAY_MS), APPROVALS("a1", 0),
      RELEASES("a1"), ASKS("a1"), WAIT(TIMEOUT_MS + 10000), IS("a1", "killing")}},
    {"after a restart a lease still stands, and still takes its slot",
     {FLEET("w", 1), LEASES("a1"), RESTART, ADOPTED("a"), FLEET("w", 1), ASKS("b1"),
      IS("a1", "leased"), MAY_WORK("a1", true), IS("b1", "queued"), RECORDED(0, "turn_resumed")}},
};
// clang-format on

int main(void)
{
    static const struct layer layer = {start, stop, flush};
    return RUN_ROWS(&layer, ready_queues) + RUN_ROWS(&layer, worker_matching) +
           RUN_ROWS(&layer, actor_pool) + RUN_ROWS(&layer, leases);
}
