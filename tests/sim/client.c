/* client.c - a person with one run, who does whatever it takes to see it finish, and meddles. */
#include "tests/sim/sim.h"

#include "common/base/money.h"
#include "common/pipeline/pipeline.h"

struct client {
    struct process process;
    struct id run;
    const struct pipeline *pipeline;
    const char *forked_from;
    struct picture *picture;
    struct process *worker;
    int64_t request; /* that it waits on */
    int64_t think_until_ms, seen_run_seq;
    struct maybe_int ceiling;
    int prompts_left;
    bool is_conversation, submitted, may_be_cancelled;
    enum msg_type asked;
    struct sent *sent; /* its requests that can change something, newest first */
};

struct sent {
    struct sent *earlier;
    int64_t id;
    enum msg_type type;
    struct bytes packed;
    bool answered;
};

static int64_t send_request(struct client *self, struct msg msg)
{
    struct arena *arena = self->process.world->arena;
    msg.run = self->run.text;
    msg.id = process_request(&self->process, msg);
    if (msg.type == MSG_SHOW || msg.type == MSG_DOWNLOAD)
        return msg.id;
    g_autoptr(GString) packed = g_string_new(NULL);
    msg_pack(packed, &msg);
    struct sent *sent = arena_new(arena, struct sent, 1);
    *sent = (struct sent){
        self->sent, msg.id, msg.type, {arena_bytes(arena, packed->str, packed->len), packed->len}};
    self->sent = sent;
    return msg.id;
}

static bool append_fact(void *state, struct bytes packed)
{
    g_string_append_len(state, packed.data, (gssize)packed.size);
    return true;
}

/* The number of records, and every fact. Showing the budgets makes the broker store them now. */
static GString *stored_state(struct client *self)
{
    struct world *world = self->process.world;
    g_autoptr(GString) show = g_string_new(NULL);
    msg_pack(show, &(struct msg){MSG_BUDGET_SHOW});
    broker_receive(world->broker, self->process.name.text, bytes_of(show));
    GString *state = g_string_new(NULL);
    g_string_printf(state, "%" G_GINT64_FORMAT, journal_last_seq(world->journal));
    journal_read_facts(world->journal, &(struct fact_query){""}, append_fact, state);
    return state;
}

/* A repeated request changes nothing, however late it comes. These go around the network, so that
 * nothing else happens between the two looks at the journal. */
static void repeat_old_requests(struct client *self)
{
    struct world *world = self->process.world;
    g_autoptr(GString) before = stored_state(self);
    for (const struct sent *sent = self->sent; sent; sent = sent->earlier) {
        if (!sent->answered || !chance(world, 3))
            continue;
        broker_receive(world->broker, self->process.name.text, sent->packed);
        g_autoptr(GString) after = stored_state(self);
        if (!g_string_equal(before, after))
            world_fail(world, "a repeat of %s %" G_GINT64_FORMAT " changed something",
                       msg_type_names[sent->type], sent->id);
    }
}

static void ask(struct client *self, struct msg msg)
{
    self->asked = msg.type;
    self->request = send_request(self, msg);
}

/* As a new command would. The last one's stays only if it has work. */
static const char *new_worker(struct client *self)
{
    struct world *world = self->process.world;
    if (world->on_fleet)
        return WORKER_FLEET;
    worker_release(self->worker, chance(world, 2) ? EXIT_POLICY_DETACHED : EXIT_POLICY_DRAINING);
    self->worker = worker_start(world, NULL);
    return self->worker->name.text;
}

/* Often only enough for a call or two, so that runs spend their time close to a ceiling. */
static int64_t top_up_nanousd(struct world *world)
{
    return pick(world, chance(world, 2) ? 600000 : 2500000);
}

static struct maybe_int raise_ceiling(struct client *self)
{
    struct world *world = self->process.world;
    self->ceiling = known_int(self->ceiling.value + top_up_nanousd(world));
    judge_see_ceiling(world->judge, self->run.text, self->ceiling.value);
    return self->ceiling;
}

static void top_up_shared(struct client *self)
{
    struct world *world = self->process.world;
    world->shared_max_nanousd += top_up_nanousd(world);
    judge_see_ceiling(world->judge, NULL, world->shared_max_nanousd);
    ask(self, (struct msg){.type = MSG_BUDGET_SET,
                           .budget_set = {
                               &(struct budget_terms){SHARED_BUDGET, world->shared_max_nanousd}}});
}

static void submit(struct client *self)
{
    struct world *world = self->process.world;
    struct msg upload;
    if (picture_next_upload(self->picture, &upload)) {
        ask(self, upload);
        return;
    }
    struct ceilings ceilings = {chance(world, 3) || self->forked_from ? raise_ceiling(self)
                                                                      : self->ceiling};
    struct msg_submit submit = {self->pipeline, .workspace = world->on_fleet ? "." : "/",
                                .worker = new_worker(self), .ceilings = &ceilings};
    /* Each helper is listed before the agent that it works for. */
    const struct agent *from =
        &self->pipeline->agents.items[pick(world, (int)self->pipeline->agents.count)];
    while (!step_has_agent(self->pipeline->flow, from->name))
        from++;
    struct fork fork = {self->forked_from, from->name};
    if (self->forked_from)
        submit.fork = &fork;
    else
        submit.inputs =
            arena_printf(world->arena, "{\"given\":\"" INPUT_PREFIX "%s\"}", self->run.text);
    if (!self->forked_from && !self->is_conversation && !(submit.default_task = chance(world, 2)))
        submit.task = self->run.text;
    if (!self->forked_from)
        submit.attachments = picture_attachments(self->picture);
    self->submitted = true;
    ask(self, (struct msg){.type = MSG_SUBMIT, .submit = submit});
}

static void answer(struct client *self, const struct approval_row *request)
{
    struct world *world = self->process.world;
    const char *worker = new_worker(self);
    /* Sometimes two people answer at once. */
    for (int people = chance(world, 4) ? 2 : 1; people > 0; people--) {
        struct msg_answer answer = {request->id, VERDICT_APPROVE, "someone", .worker = worker};
        if (chance(world, 4)) {
            answer.verdict = request->kind == APPROVAL_REPLY && !chance(world, 6) ? VERDICT_REVISE
                                                                                  : VERDICT_REJECT;
            answer.text = arena_printf(world->arena, "feedback %" G_GINT64_FORMAT, world->serial++);
            self->may_be_cancelled |=
                request->kind == APPROVAL_REPLY && answer.verdict == VERDICT_REJECT;
        } else if (request->kind == APPROVAL_QUESTION) {
            answer.verdict = VERDICT_ANSWER;
            answer.text = arena_printf(world->arena, "answer %" G_GINT64_FORMAT, world->serial++);
        } else if (request->kind == APPROVAL_TOOL && chance(world, 4)) {
            answer.arguments =
                arena_printf(world->arena, "{\"edit\":%" G_GINT64_FORMAT "}", world->serial++);
        }
        ask(self, (struct msg){.type = MSG_ANSWER, .answer = answer});
    }
}

static void resume(struct client *self, const struct result *result)
{
    bool for_budget = result->reason == PAUSE_BUDGET;
    if (for_budget && result->cause->kind == CAUSE_SHARED_BUDGET &&
        chance(self->process.world, 2)) {
        top_up_shared(self);
        return;
    }
    struct msg_resume resume = {new_worker(self), result->reason == PAUSE_OUTCOME_UNKNOWN};
    if (for_budget && self->ceiling.known)
        resume.max_nanousd = raise_ceiling(self);
    ask(self, (struct msg){.type = MSG_RESUME, .resume = resume});
}

/* Changes how much of the conversation its agents are sent. */
static void edit(struct client *self)
{
    struct world *world = self->process.world;
    struct pipeline *edited = COPY(world->arena, pipeline, self->pipeline);
    EACH (agent, edited->agents)
        if (agent->model)
            ((struct agent *)agent)->keep_turns = pipeline_invent_keep_turns(world);
    self->pipeline = edited;
    ask(self, (struct msg){.type = MSG_RESUME, .resume = {new_worker(self), .pipeline = edited}});
}

static void converse(struct client *self)
{
    struct world *world = self->process.world;
    const char *text = arena_printf(world->arena, "prompt %" G_GINT64_FORMAT, world->serial++);
    if (self->prompts_left-- <= 0)
        ask(self, (struct msg){.type = MSG_CLOSE, .close = {new_worker(self)}});
    else if (chance(world, 8))
        edit(self);
    else if (chance(world, 9))
        ask(self, (struct msg){MSG_CLEAR});
    else
        ask(self,
            (struct msg){.type = MSG_PROMPT, .prompt = {text, new_worker(self), chance(world, 4)}});
}

static struct client *create(struct world *world);

static void conclude(struct client *self, const struct result *result)
{
    struct world *world = self->process.world;
    struct msg download;
    if (picture_next_download(self->picture, &download)) {
        ask(self, download);
        return;
    }
    if (result->status == RUN_CANCELLED && !self->may_be_cancelled)
        world_fail(world, "run %s was cancelled, and nobody asked for that", result->id);
    if (!self->is_conversation && !self->forked_from && result->status == RUN_DONE &&
        chance(world, 5)) {
        struct client *fork = create(world);
        fork->pipeline = self->pipeline;
        fork->picture = picture_for_fork(world, self->picture);
        fork->forked_from = self->run.text;
    }
    worker_release(self->worker, EXIT_POLICY_DETACHED);
    world->open_clients--;
    process_die(&self->process);
}

/* As a command does that has no terminal to ask on. */
static void walk_away(struct client *self)
{
    struct world *world = self->process.world;
    worker_release(self->worker, EXIT_POLICY_DRAINING);
    self->think_until_ms = world->now_ms + pick(world, 8000);
}

static void take_result(struct client *self, const struct msg_result *page)
{
    struct world *world = self->process.world;
    const struct result *result = page->result;
    bool has_ended = result->status == RUN_DONE || result->status == RUN_CANCELLED;
    if (has_ended && !page->undelivered)
        conclude(self, result);
    else if (result->status == RUN_WAITING && chance(world, 4))
        walk_away(self);
    else if (result->status == RUN_WAITING)
        answer(self, &result->pending.items[pick(world, (int)result->pending.count)]);
    else if (result->status == RUN_IDLE ||
             (result->status == RUN_SLEEPING && self->is_conversation && chance(world, 3)))
        converse(self);
    else if (result->status == RUN_SLEEPING && !page->held_back)
        self->seen_run_seq = page->run_seq;
    else
        resume(self, result);
}

static void receive(struct process *process, const struct msg *msg)
{
    struct client *self = (struct client *)process;
    struct world *world = process->world;
    for (struct sent *sent = self->sent; sent && sent->id >= msg->id; sent = sent->earlier)
        sent->answered |= sent->id == msg->id;
    if (!msg->id || msg->id != self->request)
        return;
    self->request = 0;
    self->think_until_ms = world->now_ms + pick(world, chance(world, 10) ? 8000 : 300);
    if (msg->type == MSG_REFUSED && (self->asked == MSG_SUBMIT || self->asked == MSG_SHOW))
        world_fail(world, "%s was refused: %s", msg_type_names[self->asked], msg->refused.error);
    if (self->asked == MSG_SUBMIT)
        judge_see_accepted(world->judge, self->run.text);
    if (self->asked == MSG_UPLOAD || self->asked == MSG_DOWNLOAD)
        picture_take_answer(world, self->picture, msg);
    if (msg->type == MSG_RESULT)
        take_result(self, &msg->result);
}

static void meddle(struct client *self)
{
    struct world *world = self->process.world;
    struct msg order = {MSG_INTERRUPT};
    if (chance(world, 6)) {
        order.type = MSG_CANCEL;
        self->may_be_cancelled = true;
    } else if (self->is_conversation && chance(world, 3)) {
        order.type = MSG_CLEAR;
    } else if (self->worker && chance(world, 2)) {
        order = (struct msg){.type = MSG_WITHDRAW, .withdraw = {self->worker->name.text}};
    }
    send_request(self, order);
}

static void tick(struct process *process)
{
    struct client *self = (struct client *)process;
    struct world *world = process->world;
    if (self->submitted && self->asked != MSG_SUBMIT && fault(world, 1500))
        meddle(self);
    if (fault(world, 400))
        repeat_old_requests(self);
    if (self->request || world->now_ms < self->think_until_ms)
        return;
    if (!self->asked)
        top_up_shared(self);
    else if (!self->submitted)
        submit(self);
    else
        ask(self, (struct msg){.type = MSG_SHOW,
                               .show = {.wait = true,
                                        .after = self->seen_run_seq,
                                        .notified = chance(world, 2),
                                        .bare = !self->is_conversation || chance(world, 2)}});
}

static struct client *create(struct world *world)
{
    static const struct behaviour behaviour = {receive, tick};
    struct client *self =
        process_start(world, sizeof *self, &behaviour, world_new_id(world).text, NULL);
    self->run = world_new_id(world);
    world->open_clients++;
    return self;
}

void client_start(struct world *world)
{
    struct client *self = create(world);
    /* Only a long conversation leaves its checkpoints behind. */
    bool is_long = chance(world, 12);
    self->is_conversation = is_long || chance(world, 5);
    self->prompts_left = is_long ? 30 : 1 + pick(world, 4);
    self->pipeline = pipeline_invent(world, self->is_conversation);
    if (!self->is_conversation && chance(world, 3))
        self->picture = picture_invent(world, self->pipeline);
}
