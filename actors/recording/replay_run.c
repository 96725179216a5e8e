#include "actors/recording/replay_run.h"

#include <string.h>

#include "actors/client/blob_channel.h"
#include "common/base/each.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/pipeline.h"

/* A slow machine is no reason for a replay to differ. */
#define TIMEOUT_MS_LEAST 600000

static void detach_provider(struct provider *provider)
{
    provider->api_key_env = NULL;
    provider->api_key_command.count = provider->headers_env.count = 0;
    provider->requests_per_minute = provider->max_concurrent = 0;
}

static void detach_agent(struct agent *agent)
{
    static const char *const argv[] = {"false"};
    static const struct command never_run = {{argv, 1}};
    /* An actor gives its recorded reply, so it need not wait for the process that served it. */
    if (agent->external)
        *agent = (struct agent){agent->name, .command = &never_run,
                                .output_schema = agent->output_schema};
    agent->timeout_ms = MAX(agent->timeout_ms, TIMEOUT_MS_LEAST);
    agent->approve = false;
    for (size_t i = 0; agent_model(agent, i); i++)
        detach_provider((struct provider *)agent_model(agent, i)->provider);
}

/* A copy that needs no key, money or person, and that makes the same requests. */
static const struct pipeline *detached(const struct pipeline *original, struct arena *arena)
{
    struct pipeline *pipeline = COPY(arena, pipeline, original);
    pipeline->budget = NULL;
    pipeline->notify = NULL;
    pipeline->expected_env.count = pipeline->secret_env.count = 0;
    EACH (agent, pipeline->agents)
        detach_agent((struct agent *)agent);
    return pipeline;
}

static bool declares(const struct pipeline *pipeline, const char *input)
{
    return inputs_find(pipeline->inputs, input, &(struct error){0}) != NULL;
}

/* A task that was made from the inputs is made again, so that an edit of its template shows. */
static void set_task(struct msg_submit *submit, const struct recorded_run *run, struct arena *arena)
{
    g_autoptr(json_t) values = run->inputs ? json_read(run->inputs, 0, NULL) : json_object();
    const char *own = run->default_task
                          ? inputs_task(run->pipeline->task, values, arena, &(struct error){0})
                          : NULL;
    submit->default_task = own && g_str_has_prefix(run->task, own);
    const char *added = submit->default_task ? run->task + strlen(own) : run->task;
    if (submit->default_task && g_str_has_prefix(added, "\n\n"))
        added += strlen("\n\n");
    submit->task = *added && !run->conversation ? added : NULL;
    submit->attachments = run->conversation ? (struct attachment_list){0} : run->attachments;
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe (values, next, name, value) {
        if (!declares(submit->pipeline, name))
            json_object_del(values, name);
    }
    if (json_object_size(values))
        submit->inputs = arena_adopt(arena, json_write(values, JSON_COMPACT));
}

static int upload(struct client *client, struct bytes content, struct blob *blob,
                  struct arena *arena, struct error *err)
{
    *blob = blob_of(content, arena);
    return blob_upload(client_blob_channel(client), blob, content, err);
}

static int upload_recording(struct client *client, const struct recording *recording,
                            struct replay_source *replay, struct arena *arena, struct error *err)
{
    struct blob *blobs = arena_new(arena, struct blob, g_hash_table_size(recording->blobs));
    struct replay_turn *turns = arena_new(arena, struct replay_turn, recording->turns->len);
    *replay = (struct replay_source){.turns.items = turns, .blobs.items = blobs};
    EACH_VALUE (const struct bytes, content, recording->blobs)
        if (upload(client, *content, &blobs[replay->blobs.count++], arena, err) < 0)
            return -1;
    EACH_IN (const struct recorded_turn, turn, recording->turns) {
        g_autoptr(Arena) scratch = arena_create();
        struct blob *blob = arena_new(arena, struct blob, 1);
        turns[replay->turns.count++] = (struct replay_turn){turn->name, blob};
        if (upload(client, recording_pack(recorded_turn_shape(), turn, scratch), blob, arena, err) <
            0)
            return -1;
    }
    return 0;
}

const char *replay_run_start(struct client *client, const struct recording *recording,
                             const struct pipeline *pipeline, struct arena *arena,
                             struct error *err)
{
    const struct recorded_run *recorded = &recording->run;
    const char *run = arena_text(arena, id_random().text);
    const char *worker = client_worker(client, err);
    struct replay_source replay;
    struct msg answer;
    struct msg submit = {.type = MSG_SUBMIT,
                         .run = run,
                         .submit = {detached(pipeline, arena), .workspace = "/", .worker = worker,
                                    .replay = &replay}};
    struct msg prompt = {.type = MSG_PROMPT,
                         .run = run,
                         .prompt = {recorded->task, worker, .attachments = recorded->attachments}};
    set_task(&submit.submit, recorded, arena);
    if (!worker || upload_recording(client, recording, &replay, arena, err) < 0 ||
        client_ask(client, submit, &answer, arena, err) < 0 ||
        (recorded->conversation && client_ask(client, prompt, &answer, arena, err) < 0))
        return NULL;
    return run;
}
