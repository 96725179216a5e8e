#include "actors/cli/show_calls.h"

#include <inttypes.h>
#include <string.h>

#include "actors/cli/print.h"
#include "actors/recording/fetch.h"
#include "common/host/exit_status.h"
#include "common/pipeline/pipeline.h"

int show_request(struct client *client, const char *run, int64_t number, struct arena *arena)
{
    struct error err;
    const struct msg_call_inputs *inputs = fetch_call_inputs(client, run, number, arena, &err);
    if (!inputs)
        return complain(EXIT_FAILED, "%s", err.text);
    const char *body = fetch_request(client, run, inputs, arena, &err);
    if (!body)
        return complain(EXIT_FAILED, "request %" PRId64 " cannot be shown: %s", number, err.text);
    print(stdout, PLAIN, "%s%s", body, is_terminal(stdout) ? "\n" : "");
    if (!inputs->sha256)
        complain(EXIT_DONE, "this is not checked against a digest, since the call is under way, "
                            "was never sent, or lost its actor");
    return EXIT_DONE;
}

struct story {
    struct client *client;
    struct arena *arena;
    const struct pipeline *pipeline;
    int64_t requests;
    GHashTable *numbers;      /* of requests, by the call's id */
    GHashTable *introduced;   /* a set of the turns that have made a request */
    GHashTable *instructions; /* as last printed, by the agent's name */
    struct error problem;
};

/* The text is indented, so that none of it can pass for a heading. */
G_GNUC_PRINTF(3, 4)
static void print_section(const struct record *record, const char *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *heading = g_strdup_vprintf(format, args);
    va_end(args);
    print(stdout, BOLD, "\n%s%s%s\n", record->agent ? record->agent : "",
          record->agent ? " · " : "", g_strdelimit(heading, "\r\n", ' '));
    for (const char *line = text, *end; line && *line; line = *end ? end + 1 : end) {
        end = strchrnul(line, '\n');
        print(stdout, PLAIN, "  %.*s\n", (int)(end - line), line);
    }
}

static void print_attachments(struct attachment_list attachments)
{
    EACH (attachment, attachments)
        print(stdout, DIM, "  [attached: %s]\n", attachment->name);
}

static void print_if_changed(struct story *story, const struct record *record, const char *what,
                             const char *text)
{
    char *key = g_strconcat(what, " ", record->agent, NULL);
    if (text && g_strcmp0(g_hash_table_lookup(story->instructions, key), text) != 0)
        print_section(record, text, "%s", what);
    g_hash_table_insert(story->instructions, key, g_strdup(text));
}

/* Templates are filled in only for the actor, so the broker is asked what they came to. */
static void introduce_turn(struct story *story, const struct record *record)
{
    const struct agent *agent = pipeline_agent(story->pipeline, record->agent);
    if (agent && !agent->has_templates && !agent->prompt) {
        print_if_changed(story, record, "instructions", agent->instructions);
        return;
    }
    g_autoptr(Arena) arena = arena_create();
    const struct msg_call_inputs *inputs =
        fetch_call_inputs(story->client, record->run, story->requests, arena, &story->problem);
    if (!inputs)
        return;
    print_if_changed(story, record, "instructions", inputs->agent->instructions);
    const struct entry *last =
        inputs->entries.count ? &inputs->entries.items[inputs->entries.count - 1] : NULL;
    if (inputs->agent->prompt && last && last->role == ROLE_USER) {
        print_section(record, last->text, "prompt");
        print_attachments(last->attachments);
    }
}

static void note_request(struct story *story, const struct record *record)
{
    int64_t *pair = arena_new(story->arena, int64_t, 2);
    pair[0] = record->run_seq;
    pair[1] = ++story->requests;
    g_hash_table_insert(story->numbers, &pair[0], &pair[1]);
    if (!record->call_reserved.purpose &&
        g_hash_table_add(story->introduced,
                         arena_bytes(story->arena, &record->turn, sizeof record->turn)))
        introduce_turn(story, record);
}

static void print_call(const struct story *story, const struct record *record)
{
    const struct record_model_call *call = &record->model_call;
    const int64_t *number = g_hash_table_lookup(story->numbers, &call->call);
    const char *outcome = call->purpose ? call_purpose_names[call->purpose] : "reply";
    print_section(record, call->reply ? call->reply->text : call->error,
                  "request %" PRId64 " to %s/%s · %s", number ? *number : 0, call->provider,
                  call->model, call->reply ? outcome : "failed");
    if (call->reply)
        EACH (tool, call->reply->calls)
            print_section(record, tool->arguments, "call %s", tool->name);
}

/* A model agent's reply has been printed with its call. */
static void print_turn_end(const struct story *story, const struct record *record)
{
    const struct record_turn_finished *end = &record->turn_finished;
    const struct agent *agent = pipeline_agent(story->pipeline, record->agent);
    if (*end->text && (!agent || !agent->model || agent->external))
        print_section(record, end->text, "reply");
    if (end->finish != FINISH_DONE)
        print_section(record, end->error, "turn ended: %s", finish_names[end->finish]);
}

static void print_record(void *context, const struct record *record)
{
    struct story *story = context;
    const struct record_tool_finished *result = &record->tool_finished;
    const struct agent *agent =
        record->agent ? pipeline_agent(story->pipeline, record->agent) : NULL;
    if (record->type == RECORD_RUN_STARTED) {
        story->pipeline = COPY(story->arena, pipeline, record->run_started.pipeline);
        if (!record->run_started.conversation)
            print_section(record, record->run_started.task, "task");
        print_attachments(record->run_started.attachments);
    } else if (record->type == RECORD_RUN_RESUMED && record->run_resumed.pipeline) {
        story->pipeline = COPY(story->arena, pipeline, record->run_resumed.pipeline);
    } else if (record->type == RECORD_PROMPT) {
        print_section(record, record->prompt.text, "prompt (%s)",
                      prompt_source_names[record->prompt.source]);
        print_attachments(record->prompt.attachments);
    } else if (record->type == RECORD_DELEGATED) {
        print_section(record, record->delegated.text, "task from %s", record->delegated.by);
    } else if (record->type == RECORD_PIPELINE_STARTED) {
        print_section(record, record->pipeline_started.text, "task");
    } else if (record->type == RECORD_ITEM_STARTED) {
        print_section(record, record->item_started.text, "item");
    } else if (record->type == RECORD_BRIEFING) {
        print_if_changed(story, record, "briefing", record->briefing.text);
    } else if (record->type == RECORD_CALL_RESERVED) {
        note_request(story, record);
    } else if (record->type == RECORD_MODEL_CALL) {
        print_call(story, record);
    } else if (record->type == RECORD_TOOL_STARTED && agent && (agent->external || !agent->model)) {
        print_section(record, record->tool_started.arguments, "call %s", record->tool_started.tool);
    } else if (record->type == RECORD_TOOL_FINISHED) {
        print_section(record, result->output, "result of %s · %s", result->tool,
                      outcome_names[result->outcome]);
        print_attachments(result->attachments);
    } else if (record->type == RECORD_CORRECTION || record->type == RECORD_LOOP_WARNING) {
        print_section(record, record->correction.text, "note from troupe");
    } else if (record->type == RECORD_TURN_KEPT) {
        print_section(record, record->turn_kept.text, "reply kept by the fork");
    } else if (record->type == RECORD_TURN_FINISHED) {
        print_turn_end(story, record);
    }
}

int show_full(struct client *client, const char *run, int64_t last_seq, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) introduced = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) instructions =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct story story = {client, arena, .numbers = numbers, .introduced = introduced,
                          .instructions = instructions};
    if (client_read_history(client, run, last_seq, print_record, &story, err) < 0)
        return -1;
    return *story.problem.text ? error_set(err, "%s", story.problem.text) : 0;
}
