/* actor.c - an actor of any kind. It knows only what its assignment says, as a real one does. */
#include "tests/sim/sim.h"

#include <string.h>

#include "common/pipeline/pipeline.h"
#include "common/pipeline/pricing.h"

#define INPUT_TOKENS 100
#define HELLO_MS 10000
#define ASK_AGAIN_MS 3000
/* Each job or wakeup earns another turn, which may start more of them. Unless the model tires of
 * that, a run can go on for any length of time by luck alone. */
#define TOOLS_UNTIL_MS 600000

enum activity { IDLE, ASKING, CALLING, RUNNING, WAITING_FOR_PERMIT };

struct actor {
    struct process process;
    struct id run;
    int64_t lease, assigned_seq;
    struct msg_assign assignment;
    enum activity activity;
    int64_t until_ms, heartbeat_ms;
    bool halted, keeps, dismissed;

    struct msg_report news, asked;
    uint64_t key;                    /* a hash of its transcript */
    const struct decision *decision; /* the latest of this turn */
    size_t results;
    int64_t saved_version;       /* of its copy */
    int64_t entries, step_start; /* the transcript's length, and the index of the latest decision */
    bool has_unpinned, may_summarise; /* anywhere in it; and before that decision */
    bool has_handed_over;
    struct action_grant_list together; /* that are running. The last of them ends first */
    struct msg_proceed call;
    struct usage usage;
    struct action action; /* that is running, or that Claude Code wants to run */
};

#define KEEP(self, type, ...)                                                                      \
    COPY((self)->process.world->arena, type, (&(struct type){__VA_ARGS__}))

static bool is_service(const struct actor *self)
{
    return self->process.host == &self->process;
}

static void send_report(struct actor *self)
{
    self->asked.revision = PROTOCOL_REVISION;
    process_request(&self->process, (struct msg){.type = MSG_REPORT,
                                                 .run = self->run.text,
                                                 .lease = self->lease,
                                                 .report = self->asked});
}

/* If its copy has changed, the report follows once the patch has been uploaded. */
static void ask(struct actor *self, struct msg_report report)
{
    struct bytes patch;
    report.changes = copies_changes(&self->process, self->saved_version, &patch);
    self->asked = report;
    self->news = (struct msg_report){0};
    self->activity = ASKING;
    if (!report.changes) {
        send_report(self);
        return;
    }
    self->saved_version = report.changes->version;
    process_request(&self->process, (struct msg){.type = MSG_UPLOAD,
                                                 .run = self->run.text,
                                                 .lease = self->lease,
                                                 .upload = {report.changes->patch, 0, patch}});
}

static void end_lease(struct actor *self, const struct turn_end *end)
{
    const struct agent *agent = self->assignment.agent;
    /* Agents with a plan stand for those with an MCP server. */
    self->keeps = self->assignment.lease_kind == LEASE_TURN &&
                  (agent->plan || agent->claude_code) && (!end || self->assignment.lasting);
    self->news.finish = end;
    self->news.release = !end;
    self->news.keeps = self->keeps;
    self->news.takes_assign = !is_service(self);
    ask(self, self->news);
}

static void work(struct actor *self, enum activity activity)
{
    struct world *world = self->process.world;
    self->activity = activity;
    self->until_ms = world->now_ms + pick(world, chance(world, 12) ? 8000 : 400);
}

/* With every field that a flow may ask for. */
static const char *invent_reply(struct actor *self)
{
    struct world *world = self->process.world;
    int64_t n = world->serial++;
    g_autoptr(GString) items = g_string_new(NULL);
    for (int i = pick(world, 4); i > 0; i--)
        g_string_append_printf(items, "%s\"item %" G_GINT64_FORMAT ".%d\"", items->len ? "," : "",
                               n, i);
    const char *ok = chance(world, 2) ? "true" : "false";
    return arena_printf(world->arena,
                        "{\"key\":\"%" G_GUINT64_FORMAT "\",\"n\":%" G_GINT64_FORMAT
                        ",\"ok\":%s,\"case\":%d,\"items\":[%s]}",
                        self->key, n, ok, pick(world, 3), items->str);
}

static struct action invent_action(struct actor *self, const char *tool)
{
    struct world *world = self->process.world;
    const char *id = arena_printf(world->arena, "call-%" G_GINT64_FORMAT, world->serial++);
    const char *arguments =
        g_str_equal(tool, "delegate") ? arena_printf(world->arena, "{\"task\":\"%s\"}", id) : "{}";
    if (g_str_equal(tool, "ask_user"))
        arguments = arena_printf(world->arena, "{\"question\":\"%s\"}", id);
    return (struct action){id, tool, arguments, tool, id};
}

static const struct decision *invent_decision(struct actor *self)
{
    struct world *world = self->process.world;
    struct tool_list tools = self->assignment.agent->tools;
    int64_t step = self->decision ? self->decision->step + 1 : 1;
    bool may_act = tools.count && step < 3 && world->now_ms < TOOLS_UNTIL_MS;
    size_t count = may_act && chance(world, 2) ? 1 + (size_t)pick(world, 3) : 0;
    struct action *actions = arena_new(world->arena, struct action, count + 1);
    for (size_t i = 0; i < count; i++) {
        const struct tool *tool = &tools.items[pick(world, (int)tools.count)];
        actions[i] = invent_action(self, tool->name);
        count = tool->kind == TOOL_HANDOFF ? i + 1 : count;
    }
    return KEEP(self, decision, step, {actions, count}, count == 0);
}

/* FNV-1a. With g_str_hash, two different questions get the same key in about one world in 30,000,
 * and the judge takes that for a repeated call. */
static void add_to_key(struct actor *self, const char *text)
{
    do
        self->key = (self->key ^ (guchar)*text) * 0x100000001b3;
    while (*text++);
}

static void add_to_transcript(struct actor *self, const char *text)
{
    add_to_key(self, text ? text : "");
    self->entries++;
}

static void note_decision(struct actor *self)
{
    self->step_start = self->entries;
    self->may_summarise = self->has_unpinned;
    self->has_unpinned = true;
}

/* This depends only on the transcript, so a successor repeats a summary that the broker has lost.
 */
static bool wants_summary(const struct actor *self)
{
    return self->decision && self->may_summarise && self->key % 3 == 0;
}

static void note_result(struct actor *self, const struct action_result *result)
{
    self->results++;
    self->has_handed_over = result->done;
    add_to_transcript(self, result->output);
}

static void add_result(struct actor *self, struct action_result result)
{
    self->news.result = COPY(self->process.world->arena, action_result, &result);
    note_result(self, &result);
}

static void go_on(struct actor *self, const char *reply)
{
    const struct agent *agent = self->assignment.agent;
    const struct decision *decision = self->decision;
    if (self->halted) {
        end_lease(self, NULL);
    } else if (self->has_handed_over) {
        end_lease(self, KEEP(self, turn_end, FINISH_DONE, "transferred"));
    } else if (decision && self->results == decision->actions.count && decision->completed) {
        end_lease(self, KEEP(self, turn_end, FINISH_DONE, reply));
    } else {
        self->news.intent = decision ? self->results < decision->actions.count
                                     : !agent->model && !agent->claude_code;
        self->news.action = decision && self->news.intent ? (int64_t)self->results + 1 : 0;
        if (!self->news.intent)
            self->news.reserve =
                KEEP(self, reservation, decision ? decision->step + 1 : 1, INPUT_TOKENS,
                     {&(struct input_bound){INPUT_TOKENS}, agent->fallbacks.count});
        if (self->news.reserve && wants_summary(self)) {
            struct reservation *reservation = (struct reservation *)self->news.reserve;
            reservation->purpose = PURPOSE_SUMMARY;
            reservation->entries = self->step_start;
        } else if (self->news.reserve && decision && chance(self->process.world, 4)) {
            self->news.shorten = KEEP(self, shortening, .before = self->entries);
        }
        ask(self, self->news);
    }
}

/* Restarts, reloads and forks must all keep a run's inputs and its commands' exit statuses. */
static void check_templates(struct world *world, const struct msg_assign *assignment)
{
    const struct agent *agent = assignment->agent;
    if (agent->instructions && !g_str_has_prefix(agent->instructions, INPUT_PREFIX))
        world_fail(world, "%s has the instructions %s", agent->name, agent->instructions);
    bool has_prompt = false;
    EACH (entry, assignment->page->entries) {
        if (agent->prompt && entry->agent && !g_str_equal(entry->agent, agent->name))
            world_fail(world, "%s has a prompt, and is sent a reply of %s", agent->name,
                       entry->agent);
        /* A command reads only a reviewer's feedback, and Claude Code's session has the rest. */
        has_prompt |= agent->prompt && agent->command && g_str_has_prefix(entry->text, "feedback");
        if (!entry->text || !g_str_has_prefix(entry->text, INPUT_PREFIX))
            continue;
        has_prompt = true;
        if (strstr(entry->text, strstr(entry->text, "\"ok\":true") ? " exit=1" : " exit=0"))
            world_fail(world, "%s is sent the wrong exit status: %s", agent->name, entry->text);
    }
    if (has_prompt != (agent->prompt != NULL))
        world_fail(world, "%s is sent %s prompt", agent->name, has_prompt ? "another's" : "no");
}

static void begin_call(struct actor *self, const struct msg_proceed *leave);

static void begin_lease(struct actor *self, const struct msg *msg)
{
    struct world *world = self->process.world;
    *self = (struct actor){self->process,
                           .lease = msg->lease,
                           .assignment = *COPY(world->arena, msg_assign, &msg->assign),
                           .key = 0xcbf29ce484222325,
                           .assigned_seq = MAX(self->assigned_seq, msg->assign.seq),
                           .heartbeat_ms = self->heartbeat_ms};
    g_strlcpy(self->run.text, msg->run, sizeof self->run.text);
    add_to_key(self, msg->run);
    add_to_key(self, msg->assign.agent->name);
    check_templates(world, &self->assignment);
    copies_begin_lease(&self->process, msg->run, &self->assignment);
    self->saved_version = msg->assign.copy ? msg->assign.copy->version : 0;
    const struct entry *last = NULL;
    const char *reply = NULL;
    EACH (entry, self->assignment.page->entries) {
        if (entry->decision)
            note_decision(self);
        self->has_unpinned |= !entry->pinned;
        add_to_transcript(self, entry->reply ? entry->reply->text : entry->text);
        /* Unlike every other message, two diffs can have the same text. */
        if (entry->text && g_str_has_prefix(entry->text, "The isolated work"))
            self->key += (uint64_t)entry->id << 32;
        self->results += entry->role == ROLE_TOOL;
        self->has_handed_over = entry->done;
        if (entry->role != ROLE_TOOL) {
            self->decision = entry->decision;
            self->results = 0;
            reply = entry->reply ? entry->reply->text : NULL;
        }
        last = entry;
    }
    if (last && last->agent && !g_str_equal(last->agent, self->assignment.agent->name))
        judge_see_reply_passed_on(world->judge, last->agent, last->text);
    /* Now and then it has no use for the call that it was given, and asks for another. */
    if (!msg->assign.first_call || chance(world, 10)) {
        go_on(self, reply);
        return;
    }
    self->asked.reserve = KEEP(self, reservation, 1, INPUT_TOKENS);
    begin_call(self, msg->assign.first_call);
}

static void begin_call(struct actor *self, const struct msg_proceed *leave)
{
    struct world *world = self->process.world;
    const struct agent *agent = self->assignment.agent;
    self->call = (struct msg_proceed){leave->call, .allowance_nanousd = leave->allowance_nanousd};
    if (agent->claude_code) {
        self->news.intent = true;
        ask(self, self->news);
        return;
    }
    if (leave->gave_up) {
        end_lease(self, KEEP(self, turn_end, FINISH_ERROR, "", "the provider failed"));
        return;
    }
    const struct model *model = agent_model(agent, (size_t)leave->fallback);
    if (!model) {
        world_fail(world, "%s is granted a call to a model that it does not have", agent->name);
        return;
    }
    int64_t max_tokens = leave->max_tokens ? leave->max_tokens : model->max_tokens;
    struct settlement refusal = provider_take_request(world, model);
    if (refusal.fault) {
        refusal.call = leave->call;
        self->news.settle = COPY(world->arena, settlement, &refusal);
        go_on(self, NULL);
        return;
    }
    self->usage = (struct usage){1 + pick(world, INPUT_TOKENS),
                                 .output_tokens = 1 + pick(world, (int)max_tokens)};
    /* Only calls that cost all of their hold can show that a hold was forgotten. */
    if (chance(world, 2))
        self->usage =
            (struct usage){MAX(leave->held_tokens, INPUT_TOKENS), .output_tokens = max_tokens};
    g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT, self->key);
    judge_see_call(world->judge, self->run.text, agent, key,
                   pricing_cost(model, &self->usage).value);
    work(self, CALLING);
}

static void end_call(struct actor *self)
{
    struct world *world = self->process.world;
    judge_see_call_end(world->judge, self->assignment.agent);
    if (self->halted || fault(world, 30)) {
        enum provider_fault cause = chance(world, 2) ? PROVIDER_FAULT_REPLY : PROVIDER_FAULT_OUTAGE;
        bool is_final = !self->halted && chance(world, 3);
        int64_t retry_after_ms = chance(world, 3) ? pick(world, 7000) : 0;
        self->news.settle = KEEP(self, settlement, self->call.call, .error = "cut off",
                                 .fault = is_final || self->halted ? PROVIDER_FAULT_NONE : cause,
                                 .retry_after_ms = retry_after_ms);
        if (is_final)
            end_lease(self, KEEP(self, turn_end, FINISH_ERROR, "", "the request was bad"));
        else
            go_on(self, NULL);
        return;
    }
    const char *text = invent_reply(self);
    enum call_purpose purpose = self->asked.reserve->purpose;
    self->news.settle = KEEP(self, settlement, self->call.call, &(struct reply){text, STOP_END},
                             chance(world, 20) ? NULL : &self->usage, .purpose = purpose);
    /* It learns the new transcript from its next lease. */
    if (purpose == PURPOSE_SUMMARY) {
        end_lease(self, NULL);
        return;
    }
    note_decision(self);
    self->news.decision = self->decision = invent_decision(self);
    self->results = 0;
    add_to_transcript(self, text);
    go_on(self, text);
}

/* Also asks again for the answer to a server's question. */
static void ask_for_permit(struct actor *self)
{
    if (self->asked.awaits_answer) {
        ask(self, (struct msg_report){.awaits_answer = true});
        return;
    }
    self->news.permit =
        KEEP(self, foreign_call, self->action.id, self->action.tool, self->action.arguments);
    ask(self, self->news);
}

static void begin_program(struct actor *self)
{
    struct world *world = self->process.world;
    const struct agent *agent = self->assignment.agent;
    g_autofree char *key = self->assignment.lease_kind == LEASE_JOB
                               ? g_strdup(agent->command->argv.items[3])
                               : g_strdup_printf("%" G_GUINT64_FORMAT, self->key);
    if (self->assignment.lease_kind == LEASE_NOTIFY)
        judge_see_notification(world->judge, self->assignment.events.items[0]);
    else
        judge_see_command(world->judge,
                          self->assignment.lease_kind == LEASE_JOB ? NULL : self->run.text, key,
                          agent->command && agent->command->idempotent);
    work(self, RUNNING);
    if (!agent->claude_code)
        return;
    struct maybe_int allowance = self->call.allowance_nanousd;
    self->usage.reported_nanousd =
        known_int(pick(world, 1 + (int)MIN(allowance.known ? allowance.value : INT_MAX, 100000)));
    judge_see_call(world->judge, self->run.text, agent, NULL, self->usage.reported_nanousd.value);
    self->action = invent_action(self, "gated");
    if (chance(world, 2))
        ask_for_permit(self);
}

static void begin_action(struct actor *self, struct action action, const struct msg_proceed *leave)
{
    action.arguments = arena_text(self->process.world->arena, leave->arguments);
    self->action = action;
    judge_see_tool(self->process.world->judge, self->assignment.agent, &action);
    work(self, RUNNING);
    /* Now and then, this tool stands for an MCP server that has a question. */
    if (self->decision && !self->together.count && g_str_equal(action.tool, "gated_idempotent") &&
        chance(self->process.world, 2))
        ask(self, (struct msg_report){
                      .question =
                          KEEP(self, server_question, action.id,
                               .elicitation =
                                   &(struct elicitation){
                                       "server", "{\"properties\":{\"x\":{\"type\":\"string\"}}}"}),
                      .awaits_answer = true});
}

static void begin_together(struct actor *self, const struct msg_proceed *leave)
{
    self->together = COPY(self->process.world->arena, msg_proceed, leave)->together;
    EACH (grant, self->together)
        begin_action(self, self->decision->actions.items[grant->action - 1],
                     &(struct msg_proceed){.arguments = grant->arguments});
}

static void end_one_of_several(struct actor *self)
{
    int64_t number = self->together.items[--self->together.count].action;
    struct action_result result = {self->halted ? OUTCOME_UNKNOWN : OUTCOME_OK,
                                   self->decision->actions.items[number - 1].id};
    ask(self, (struct msg_report){.results = {KEEP(self, numbered_result, number, &result), 1}});
}

static void end_running(struct actor *self)
{
    struct world *world = self->process.world;
    if (self->together.count) {
        end_one_of_several(self);
        return;
    }
    if (self->decision) {
        copies_edit(&self->process, self->action.id);
        bool is_job = g_str_equal(self->action.tool, "run_background");
        if (is_job || g_str_equal(self->action.tool, "schedule_wakeup"))
            self->news.broker_tool =
                KEEP(self, broker_tool, is_job ? BROKER_TOOL_START_JOB : BROKER_TOOL_WAKEUP,
                     self->action.id, is_job ? 60000 : pick(world, 3000));
        add_result(self, (struct action_result){self->halted ? OUTCOME_UNKNOWN : OUTCOME_OK,
                                                self->action.id});
        go_on(self, NULL);
        return;
    }
    if (self->assignment.agent->claude_code)
        self->news.settle = KEEP(self, settlement, self->call.call, .usage = &self->usage);
    const char *reply = invent_reply(self);
    bool failed = self->assignment.agent->may_fail && !strstr(reply, "\"ok\":true");
    if (self->halted)
        end_lease(self, self->assignment.lease_kind == LEASE_JOB
                            ? KEEP(self, turn_end, FINISH_INTERRUPTED, "")
                            : NULL);
    else
        end_lease(self, KEEP(self, turn_end, FINISH_DONE, reply, .exit_status = known_int(failed)));
}

static void take_leave(struct actor *self, const struct msg_proceed *leave)
{
    if (self->asked.reserve) {
        begin_call(self, leave);
    } else if (self->asked.results.count) {
        go_on(self, NULL);
    } else if (leave->together.count) {
        begin_together(self, leave);
    } else if (leave->is_recorded) {
        note_result(self, leave->instead);
        go_on(self, NULL);
    } else if (leave->pending) {
        self->activity = WAITING_FOR_PERMIT;
        self->until_ms = self->process.world->now_ms + ASK_AGAIN_MS;
    } else if (self->asked.awaits_answer) {
        judge_see_answer_given(self->process.world->judge, self->action.id, leave->arguments);
        work(self, RUNNING);
    } else if (self->asked.permit && leave->instead) {
        work(self, RUNNING);
    } else if (leave->instead &&
               (!self->decision || self->results >= self->decision->actions.count)) {
        world_fail(self->process.world, "an actor is given a result for no action");
    } else if (leave->instead) {
        const struct action *action = &self->decision->actions.items[self->results];
        if (g_str_equal(action->tool, "ask_user") && leave->instead->outcome != OUTCOME_DENIED)
            judge_see_answer_given(self->process.world->judge, action->id,
                                   leave->instead->outcome == OUTCOME_OK ? leave->instead->output
                                                                         : NULL);
        add_result(self, *leave->instead);
        go_on(self, NULL);
    } else if (self->asked.permit || self->decision) {
        begin_action(self,
                     self->decision ? self->decision->actions.items[self->results] : self->action,
                     leave);
    } else {
        begin_program(self);
    }
}

static void say_hello(struct actor *self)
{
    self->heartbeat_ms = self->process.world->now_ms + HELLO_MS;
    process_notify(&self->process, (struct msg){.type = MSG_HELLO,
                                                .run = self->keeps ? self->run.text : NULL,
                                                .lease = self->lease,
                                                .hello = {1}});
}

static void receive(struct process *process, const struct msg *msg)
{
    struct actor *self = (struct actor *)process;
    bool is_this_lease =
        msg->run && msg->lease == self->lease && g_str_equal(msg->run, self->run.text);
    if (msg->type == MSG_REFUSED)
        world_fail(process->world, "an actor was refused: %s", msg->refused.error);
    if (msg->type == MSG_WELCOME && !is_service(self))
        say_hello(self);
    self->dismissed |= msg->type == MSG_DISMISS;
    self->halted |= self->dismissed || (msg->type == MSG_HALT && (msg->id || is_this_lease));
    if (msg->type == MSG_NUDGE && self->activity == WAITING_FOR_PERMIT)
        self->until_ms = 0;
    bool is_new_assignment = msg->type == MSG_ASSIGN && !is_this_lease &&
                             (!msg->assign.first_call || msg->assign.seq > self->assigned_seq);
    if (is_new_assignment && (self->activity == IDLE || msg->id) && !self->dismissed)
        begin_lease(self, msg);
    else if (msg->type == MSG_UPLOADED)
        send_report(self);
    else if (msg->id && (self->asked.finish || self->asked.release))
        self->activity = IDLE;
    else if (msg->id && self->together.count)
        work(self, RUNNING);
    else if (msg->id && msg->type == MSG_HALT)
        end_lease(self, NULL);
    else if (msg->id)
        take_leave(self, &msg->proceed);
}

void actor_die(struct process *process)
{
    struct actor *self = (struct actor *)process;
    if (self->activity == CALLING)
        judge_see_call_end(process->world->judge, self->assignment.agent);
    process_die(process);
    if (is_service(self))
        actor_start(process->world, world_new_id(process->world).text, NULL);
    else
        worker_lose_actor(process->host, process);
}

static void send_heartbeat(struct actor *self)
{
    struct offer offer = {"", .services = {(const char *[]){SERVICE}, 1}};
    self->heartbeat_ms = self->process.world->now_ms + 1000;
    process_notify(&self->process,
                   (struct msg){.type = MSG_HEARTBEAT,
                                .heartbeat = {SERVICE, 1, 1, WORKER_TIMEOUT_MS, &offer}});
}

static void tick(struct process *process)
{
    struct actor *self = (struct actor *)process;
    struct world *world = process->world;
    bool is_working = self->activity == CALLING || self->activity == RUNNING;
    bool is_due = self->halted || world->now_ms >= self->until_ms;
    /* Nobody can end a service's process, so the promise is not made for one. */
    if (is_working && self->assignment.lease_kind != LEASE_NOTIFY && !is_service(self))
        judge_see_work(world->judge, self->run.text);
    if (is_service(self) && world->now_ms >= self->heartbeat_ms)
        send_heartbeat(self);
    else if (self->activity == IDLE && world->now_ms >= self->heartbeat_ms)
        say_hello(self);
    if (fault(world, 1000) || (self->dismissed && self->activity == IDLE))
        actor_die(process);
    else if (fault(world, 3000) && !is_service(self))
        process->frozen_until_ms = world->now_ms + (int64_t)TICK_MS * pick(world, 300);
    else if (self->activity == CALLING && is_due)
        end_call(self);
    else if (self->activity == WAITING_FOR_PERMIT && is_due && !self->halted)
        ask_for_permit(self);
    else if ((self->activity == RUNNING || self->activity == WAITING_FOR_PERMIT) && is_due)
        end_running(self);
}

static const struct behaviour behaviour = {receive, tick};

struct process *actor_start(struct world *world, const char *name, struct process *worker)
{
    struct actor *self = process_start(world, sizeof *self, &behaviour, name, worker);
    self->heartbeat_ms = worker ? world->now_ms + HELLO_MS : 0;
    return &self->process;
}

bool actor_keeps_children(const struct process *process)
{
    return process->behaviour == &behaviour && ((const struct actor *)process)->keeps;
}

bool actor_awaits_person(const struct process *process)
{
    return process->behaviour == &behaviour &&
           ((const struct actor *)process)->activity == WAITING_FOR_PERMIT;
}
