/* batch.c - a batch of one-turn rows with default settings, which must lose none of them. */
#include "tests/sim/sim.h"

#define ROWS 1000
#define JOBS 64

struct batch {
    struct process process;
    struct process *worker;
    int submitted, done;
};

static const struct provider provider = {"plain",        API_OPENAI_CHAT,
                                         "http://plain", .idle_timeout_ms = 1,
                                         .retries = 4,   .patience_ms = 3600000};
static const struct model model = {&provider, "m", .max_tokens = 100};
static const struct agent agent = {"agent", 600000, .model = &model, .reasoning = REASONING_TOOLS,
                                   .max_steps = 1};
static const struct step flow = {STEP_AGENT, "agent"};
static const struct pipeline pipeline = {"batch", NULL, {&agent, 1}, &flow};

static void receive(struct process *process, const struct msg *msg)
{
    struct batch *self = (struct batch *)process;
    struct world *world = process->world;
    if (msg->type == MSG_REFUSED)
        world_fail(world, "a row was refused: %s", msg->refused.error);
    if (msg->type == MSG_OK)
        process_request(
            process, (struct msg){MSG_SHOW, .run = msg->run, .show = {.wait = true, .bare = true}});
    if (msg->type != MSG_RESULT)
        return;
    const struct result *result = msg->result.result;
    if (result->status != RUN_DONE)
        world_fail(world, "a row is %s: %s", run_status_names[result->status], result->error);
    if (++self->done < ROWS)
        return;
    worker_release(self->worker, EXIT_POLICY_DETACHED);
    world->open_clients--;
    process_die(process);
}

static void tick(struct process *process)
{
    struct batch *self = (struct batch *)process;
    for (; self->submitted < MIN(ROWS, self->done + JOBS); self->submitted++) {
        struct id id = world_new_id(process->world);
        struct msg_submit submit = {&pipeline, id.text, .workspace = "/",
                                    .worker = self->worker->name.text};
        process_request(process, (struct msg){MSG_SUBMIT, .run = id.text, .submit = submit});
    }
}

void batch_start(struct world *world)
{
    static const struct behaviour behaviour = {receive, tick};
    struct batch *self =
        process_start(world, sizeof *self, &behaviour, world_new_id(world).text, NULL);
    self->worker = worker_start(world, NULL);
    worker_set_slots(self->worker, JOBS);
    world->open_clients++;
}
