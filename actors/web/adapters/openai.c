/* openai.c - OpenAI's chat completions, with each published pipeline as a model. */
#include "actors/web/adapters/adapters.h"

#include <string.h>

#include "actors/web/adapters/openai_request.h"
#include "actors/web/adapters/openai_retries.h"
#include "actors/web/adapters/run_output.h"
#include "actors/web/api/start.h"
#include "actors/web/api/uploads.h"
#include "actors/web/event_stream.h"
#include "common/base/clock.h"
#include "common/pipeline/pipeline.h"

#define WHITE_SPACE " \t\r\n"

struct completion {
    struct awaited awaited;
    struct openai_request request;
    int64_t created_s;
    const char *speaker; /* the agent whose text is streamed as it comes, or NULL */
    int64_t call;        /* the model call that `draft` is from */
    GString *draft;
    size_t sent; /* of the draft */
};

static const char *code_of(unsigned status)
{
    switch (status) {
    case MHD_HTTP_UNAUTHORIZED:
        return "invalid_api_key";
    case MHD_HTTP_PAYMENT_REQUIRED:
        return "budget_exceeded";
    case MHD_HTTP_NOT_FOUND:
        return "model_not_found";
    case MHD_HTTP_BAD_GATEWAY:
        return "run_failed";
    default:
        return NULL;
    }
}

json_t *openai_word_error(struct exchange *exchange, unsigned *status, const char *message)
{
    bool is_ours = *status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    exchange_add_header(exchange, "X-Should-Retry",
                        *status == MHD_HTTP_SERVICE_UNAVAILABLE ? "true" : "false");
    return json_pack("{s{ss ss sn ss?}}", "error", "message", message, "type",
                     is_ours ? "server_error" : "invalid_request_error", "param", "code",
                     code_of(*status));
}

static json_t *describe_model(const struct exchange *exchange, const struct pipeline *pipeline)
{
    return json_pack("{ss ss sI ss ss*}", "id", pipeline->name, "object", "model", "created",
                     (json_int_t)(exchange->gateway->started_ms / 1000), "owned_by", "troupe",
                     "description", pipeline->description);
}

void openai_list_models(struct exchange *exchange)
{
    json_t *models = json_array();
    EACH (publication, exchange->gateway->publications)
        json_array_append_new(models, describe_model(exchange, publication->pipeline));
    exchange_json(exchange, MHD_HTTP_OK, json_pack("{ss so}", "object", "list", "data", models));
}

void openai_show_model(struct exchange *exchange)
{
    const struct publication *publication = start_find(exchange, exchange->operand);
    if (publication)
        exchange_json(exchange, MHD_HTTP_OK, describe_model(exchange, publication->pipeline));
}

static json_t *usage_of(const struct result *result)
{
    json_int_t input = 0, cached = 0, output = 0;
    EACH (turn, result->turns) {
        input += turn->input_tokens.value;
        cached += turn->cached_input_tokens.value;
        output += turn->output_tokens.value;
    }
    return json_pack("{sI sI sI s{sI} so}", "prompt_tokens", input, "completion_tokens", output,
                     "total_tokens", input + output, "prompt_tokens_details", "cached_tokens",
                     cached, "cost_usd",
                     result->cost_usd.known ? json_real(result->cost_usd.value) : json_null());
}

/* Takes the choice and the usage, either of which may be NULL. */
static json_t *envelope(const struct completion *completion, json_t *choice, json_t *usage)
{
    return json_pack("{ss+ ss sI ss s[o*] so*}", "id", "chatcmpl-", completion->awaited.run,
                     "object",
                     completion->request.is_streamed ? "chat.completion.chunk" : "chat.completion",
                     "created", (json_int_t)completion->created_s, "model",
                     completion->request.model, "choices", choice, "usage", usage);
}

static void send_chunk(struct exchange *exchange, json_t *delta, const char *finish_reason)
{
    g_autoptr(json_t) chunk = envelope(
        exchange->state,
        json_pack("{si so ss?}", "index", 0, "delta", delta, "finish_reason", finish_reason), NULL);
    event_stream_send(exchange->stream, chunk);
}

static void respond_whole(struct exchange *exchange, const struct result *result, const char *text)
{
    json_t *choice = json_pack("{si s{ss ss sn} sn ss}", "index", 0, "message", "role", "assistant",
                               "content", text, "refusal", "logprobs", "finish_reason", "stop");
    exchange_json(exchange, MHD_HTTP_OK, envelope(exchange->state, choice, usage_of(result)));
}

static void finish_stream(struct exchange *exchange, const struct result *result, const char *text)
{
    const struct completion *completion = exchange->state;
    if (strncmp(text, completion->draft->str, completion->sent) != 0) {
        exchange_fail(exchange, MHD_HTTP_CONFLICT,
                      "the model's reply broke off and was made again, so the text so far is void; "
                      "/api/runs/%s has the output",
                      result->id);
        return;
    }
    if (text[completion->sent])
        send_chunk(exchange, json_pack("{ss}", "content", text + completion->sent), NULL);
    send_chunk(exchange, json_object(), "stop");
    if (completion->request.wants_usage) {
        g_autoptr(json_t) chunk = envelope(completion, NULL, usage_of(result));
        event_stream_send(exchange->stream, chunk);
    }
    event_stream_printf(exchange->stream, "data: [DONE]\n\n");
    event_stream_finish(exchange->stream);
}

static unsigned count_steps(const struct step *step, const char *agent, unsigned *outputs)
{
    unsigned count = step->kind == STEP_AGENT && g_str_equal(step->agent, agent);
    *outputs += step->yields == OUTPUT_FINAL;
    EACH (child, step->steps)
        count += count_steps(child, agent, outputs);
    return count;
}

/* True if another agent can delegate or hand over to this one. */
static bool is_helper(const struct pipeline *pipeline, const char *name)
{
    EACH (agent, pipeline->agents)
        EACH (tool, agent->tools)
            if (g_strcmp0(tool->target, name) == 0)
                return true;
    return false;
}

/* Text that has been sent cannot be taken back. So only an agent whose first reply is sure to be
 * the run's whole output is streamed as it writes. */
static const char *find_speaker(const struct pipeline *pipeline)
{
    const struct step *last = pipeline->flow;
    while (last->kind == STEP_SEQUENCE && last->steps.count)
        last = &last->steps.items[last->steps.count - 1];
    unsigned outputs = 0;
    if (last->kind != STEP_AGENT || last->yields != OUTPUT_FINAL ||
        count_steps(pipeline->flow, last->agent, &outputs) != 1 || outputs != 1)
        return NULL;
    const struct agent *agent = pipeline_agent(pipeline, last->agent);
    bool is_plain = agent->model && !agent->external && agent->reasoning == REASONING_TOOLS &&
                    !agent->tools.count && !agent->output_schema;
    return is_plain && !agent->approve && !agent->every_ms && !is_helper(pipeline, agent->name)
               ? agent->name
               : NULL;
}

/* Deltas can overlap and have gaps. After a gap, the rest comes with the run's output. White space
 * is held back at the end of the draft, since a reply may be stripped of it. */
static void on_delta(void *context, const struct msg *message)
{
    struct exchange *exchange = context;
    struct completion *completion = exchange->state;
    const struct msg_delta *delta = &message->delta;
    GString *draft = completion->draft;
    if (g_strcmp0(delta->agent, completion->speaker) != 0)
        return;
    if (!completion->sent && delta->call > completion->call) {
        completion->call = delta->call;
        g_string_truncate(draft, 0);
    }
    size_t offset = (size_t)delta->offset;
    if (delta->call != completion->call || offset > draft->len ||
        offset + strlen(delta->text) <= draft->len)
        return;
    g_string_append(draft, delta->text + (draft->len - offset));
    size_t end = draft->len;
    while (end > completion->sent && strchr(WHITE_SPACE, draft->str[end - 1]))
        end--;
    if (end == completion->sent)
        return;
    send_chunk(exchange,
               json_pack("{ss%}", "content", draft->str + completion->sent, end - completion->sent),
               NULL);
    completion->sent = end;
}

static void ignore_record(UNUSED void *context, UNUSED const struct record *record)
{
}

static void send_drafts(void *context)
{
    struct exchange *exchange = context;
    drafts_replay(exchange->gateway->drafts, exchange->reader.run, on_delta, exchange);
}

static void free_draft(struct exchange *exchange)
{
    g_string_free(((struct completion *)exchange->state)->draft, TRUE);
}

static void open_stream(struct exchange *exchange, struct completion *completion)
{
    completion->draft = g_string_new(NULL);
    exchange->end = free_draft;
    event_stream_open(exchange);
    send_chunk(exchange, json_pack("{ss ss}", "role", "assistant", "content", ""), NULL);
    if (!completion->speaker)
        return;
    exchange->reader =
        (struct feed_reader){completion->awaited.run,
                             exchange->gateway->feed->main.seq,
                             {ignore_record, on_delta, exchange, .on_live = send_drafts}};
    feed_add_reader(exchange->gateway->feed, &exchange->reader);
}

static void on_started(struct exchange *exchange, const struct msg *answer)
{
    struct completion *completion = exchange->state;
    completion->awaited.run = arena_text(exchange->arena, answer->run);
    exchange_add_header(exchange, "X-Request-Id", completion->awaited.run);
    if (completion->request.is_streamed)
        open_stream(exchange, completion);
    run_output_await(exchange);
}

void openai_complete(struct exchange *exchange)
{
    struct completion *completion = arena_new(exchange->arena, struct completion, 1);
    const struct openai_request *request = &completion->request;
    struct error err;
    g_autoptr(json_t) attach = json_array();
    if (openai_request_read(exchange->input, attach, &completion->request, exchange->arena, &err) <
        0) {
        exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    const struct publication *publication = start_find(exchange, request->model);
    struct attached attached = {0};
    if (!publication || !uploads_read(exchange, attach, &attached) || !exchange_hold(exchange))
        return;
    g_autoptr(json_t) metadata = request->metadata ? json_copy(request->metadata) : json_object();
    struct start start = {publication,
                          .task = request->task,
                          .inputs = request->inputs,
                          .metadata = metadata,
                          .attached = attached,
                          .run = start_id_from_header(exchange, exchange->path),
                          .fingerprint = start_fingerprint(exchange)};
    if (!start.run &&
        !(start.run = openai_retries_choose_run(exchange, start.fingerprint, metadata)))
        return;
    completion->awaited.on_done = request->is_streamed ? finish_stream : respond_whole;
    completion->created_s = clock_wall_ms() / 1000;
    completion->speaker = find_speaker(publication->pipeline);
    exchange->state = completion;
    start_run(exchange, &start, on_started);
}
