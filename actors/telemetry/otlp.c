#include "actors/telemetry/otlp.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/money.h"
#include "common/base/sha256.h"
#include "common/base/text.h"
#include "common/protocol/shape_json.h"

#define NANOS_PER_MS 1000000
#define TRACE_ID_BYTES 16
#define SPAN_ID_BYTES 8
#define NAME_TEXT_BYTES_MAX 256
#define CONTENT_CALLS_MAX 16

enum wire_type { VARINT = 0, FIXED64 = 1, DELIMITED = 2 };

/* The numbers of fields and values in opentelemetry-proto. */
enum { REQUEST_RESOURCE_SPANS = 1, RESPONSE_PARTIAL_SUCCESS = 1, PARTIAL_REJECTED = 1 };
enum { RESOURCE_SPANS_RESOURCE = 1, RESOURCE_SPANS_SCOPE_SPANS = 2, RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_SPANS_SCOPE = 1, SCOPE_SPANS_SPANS = 2, SCOPE_NAME = 1, SCOPE_VERSION = 2 };
enum { PAIR_KEY = 1, PAIR_VALUE = 2, ARRAY_VALUES = 1 };
enum { ANY_STRING = 1, ANY_BOOL = 2, ANY_INT = 3, ANY_DOUBLE = 4, ANY_ARRAY = 5 };
enum { FIELD_TRACE_ID = 1, FIELD_SPAN_ID = 2, FIELD_PARENT_ID = 4, FIELD_NAME = 5, FIELD_KIND = 6 };
enum { FIELD_START = 7, FIELD_END = 8, FIELD_ATTRIBUTES = 9, FIELD_STATUS = 15 };
enum { STATUS_MESSAGE = 2, STATUS_CODE = 3, CODE_ERROR = 2, KIND_INTERNAL = 1, KIND_CLIENT = 3 };

static void put_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static void put_number(GString *out, unsigned field, uint64_t value)
{
    put_varint(out, field << 3 | VARINT);
    put_varint(out, value);
}

static void put_fixed(GString *out, unsigned field, uint64_t value)
{
    put_varint(out, field << 3 | FIXED64);
    value = GUINT64_TO_LE(value);
    g_string_append_len(out, (const char *)&value, sizeof value);
}

static void put_bytes(GString *out, unsigned field, const void *data, size_t size)
{
    put_varint(out, field << 3 | DELIMITED);
    put_varint(out, size);
    g_string_append_len(out, data, (gssize)size);
}

static void put_text(GString *out, unsigned field, const char *text)
{
    put_bytes(out, field, text, strlen(text));
}

/* Makes all that `message` holds into one field of the message around it. */
static GString *enclose(GString *message, unsigned field)
{
    g_autoptr(GString) head = g_string_new(NULL);
    put_varint(head, field << 3 | DELIMITED);
    put_varint(head, message->len);
    return g_string_prepend_len(message, head->str, (gssize)head->len);
}

/* Takes the message. */
static void put_message(GString *out, unsigned field, GString *message)
{
    put_bytes(out, field, message->str, message->len);
    g_string_free(message, TRUE);
}

static GString *any_text(const char *text)
{
    GString *value = g_string_new(NULL);
    put_text(value, ANY_STRING, text);
    return value;
}

static void put_pair(GString *out, unsigned field, const char *key, GString *value)
{
    GString *pair = g_string_new(NULL);
    put_text(pair, PAIR_KEY, key);
    put_message(pair, PAIR_VALUE, value);
    put_message(out, field, pair);
}

void otlp_add_resource_attribute(GString *attributes, const char *key, const char *value)
{
    put_pair(attributes, RESOURCE_ATTRIBUTES, key, any_text(value));
}

static void set_cut_text(GString *out, const char *key, const char *text, size_t bytes_max)
{
    if (!text || !*text)
        return;
    g_autofree char *start = g_strndup(text, text_fit(text, bytes_max));
    put_pair(out, FIELD_ATTRIBUTES, key, any_text(start));
}

static void set_text(GString *out, const char *key, const char *text)
{
    set_cut_text(out, key, text, NAME_TEXT_BYTES_MAX);
}

static void set_number(GString *out, const char *key, unsigned type, int64_t number)
{
    GString *value = g_string_new(NULL);
    put_number(value, type, (uint64_t)number);
    put_pair(out, FIELD_ATTRIBUTES, key, value);
}

static void set_usd(GString *out, const char *key, int64_t nanousd)
{
    double usd = money_to_usd(nanousd);
    uint64_t bits;
    memcpy(&bits, &usd, sizeof bits);
    GString *value = g_string_new(NULL);
    put_fixed(value, ANY_DOUBLE, bits);
    put_pair(out, FIELD_ATTRIBUTES, key, value);
}

/* Hashed, because samplers take an id's bits to be random and a client may pick its run's id. */
static void put_id(GString *out, unsigned field, size_t size, const char *run, const char *space,
                   int64_t run_seq)
{
    g_autofree char *source = g_strdup_printf("%s/%s%" PRId64, run, space, run_seq);
    guint8 digest[SHA256_DIGEST_SIZE];
    sha256_bytes_of_text(source, digest, size);
    put_bytes(out, field, digest, size);
}

static const char *provider_name(const char *provider)
{
    static const char *const conventional[][2] = {{"gemini", "gcp.gemini"},
                                                  {"mistral", "mistral_ai"},
                                                  {"xai", "x_ai"},
                                                  {"claude_code", "anthropic"}};
    for (size_t i = 0; i < G_N_ELEMENTS(conventional); i++)
        if (g_strcmp0(provider, conventional[i][0]) == 0)
            return conventional[i][1];
    return provider;
}

static const char *finish_reason(const struct reply *reply)
{
    static const char *const reasons[] = {[STOP_END] = "stop",
                                          [STOP_TOOL_CALLS] = "tool_call",
                                          [STOP_LENGTH] = "length",
                                          [STOP_REFUSAL] = "content_filter"};
    return reasons[reply->stop];
}

static void describe_call(GString *out, const struct record_model_call *call)
{
    set_text(out, "gen_ai.request.model", call->model);
    if (call->purpose)
        set_text(out, "troupe.call.purpose", call_purpose_names[call->purpose]);
    if (call->usage) {
        const struct usage *usage = call->usage;
        set_number(out, "gen_ai.usage.input_tokens", ANY_INT, usage->input_tokens);
        set_number(out, "gen_ai.usage.output_tokens", ANY_INT, usage->output_tokens);
        set_number(out, "gen_ai.usage.cache_read.input_tokens", ANY_INT,
                   usage->cached_input_tokens);
        set_number(out, "gen_ai.usage.cache_creation.input_tokens", ANY_INT,
                   usage->cache_write_tokens);
    }
    if (call->reply)
        put_pair(out, FIELD_ATTRIBUTES, "gen_ai.response.finish_reasons",
                 enclose(enclose(any_text(finish_reason(call->reply)), ARRAY_VALUES), ANY_ARRAY));
    if (call->cost_nanousd.known)
        set_usd(out, "troupe.cost_usd", call->cost_nanousd.value);
    if (call->unconfirmed_nanousd)
        set_usd(out, "troupe.unconfirmed_usd", call->unconfirmed_nanousd);
}

static void describe_end(GString *out, const struct span *span)
{
    const struct record *end = span->end;
    if (span->kind == SPAN_CALL || span->kind == SPAN_LATE_CALL)
        describe_call(out, &end->model_call);
    else if (span->kind == SPAN_TOOL)
        set_text(out, "gen_ai.tool.call.id", end->tool_finished.call_id);
    else if (span->kind == SPAN_JOB && end->job_finished.exit_status.known)
        set_number(out, "process.exit.code", ANY_INT, end->job_finished.exit_status.value);
    else if (span->kind == SPAN_RUN && end->run_finished.cost_nanousd.known)
        set_usd(out, "troupe.run.cost_usd", end->run_finished.cost_nanousd.value);
}

static json_t *content(const char *text)
{
    return json_stringn(text, text_fit(text, OTLP_CONTENT_BYTES_MAX));
}

static void set_message(GString *out, const char *text, struct tool_call_list calls,
                        const char *reason)
{
    json_t *parts = json_array();
    if (*text)
        json_array_append_new(parts, json_pack("{ssso}", "type", "text", "content", content(text)));
    calls.count = MIN(calls.count, CONTENT_CALLS_MAX);
    EACH (call, calls)
        json_array_append_new(parts, json_pack("{sssososo}", "type", "tool_call", "id",
                                               content(call->id), "name", content(call->name),
                                               "arguments", content(call->arguments)));
    g_autoptr(json_t) messages = json_pack("[{sssoss*}]", "role", reason ? "assistant" : "user",
                                           "parts", parts, "finish_reason", reason);
    g_autofree char *line = json_to_line(messages);
    put_pair(out, FIELD_ATTRIBUTES, reason ? "gen_ai.output.messages" : "gen_ai.input.messages",
             any_text(g_strchomp(line)));
}

static void describe_content(GString *out, const struct span *span)
{
    static const struct tool_call_list none;
    const struct record *end = span->end;
    if (span->kind == SPAN_TOOL || span->kind == SPAN_JOB)
        set_cut_text(out,
                     span->kind == SPAN_JOB ? "troupe.job.command" : "gen_ai.tool.call.arguments",
                     span->input, OTLP_CONTENT_BYTES_MAX);
    else if (span->input && *span->input)
        set_message(out, span->input, none, NULL);
    if (!end)
        return;
    if (span->kind == SPAN_TOOL)
        set_cut_text(out, "gen_ai.tool.call.result", end->tool_finished.output,
                     OTLP_CONTENT_BYTES_MAX);
    else if (span->kind == SPAN_TURN)
        set_message(out, end->turn_finished.text, none, span->failed ? "error" : "stop");
    else if (end->type == RECORD_MODEL_CALL && end->model_call.reply)
        set_message(out, end->model_call.reply->text, end->model_call.reply->calls,
                    finish_reason(end->model_call.reply));
}

static const struct convention {
    const char *verb;
    bool is_operation; /* of the GenAI conventions */
    const char *name_key;
} conventions[SPAN_KIND_COUNT] = {
    [SPAN_RUN] = {"invoke_workflow", true, "gen_ai.workflow.name"},
    [SPAN_TURN] = {"invoke_agent", true},
    [SPAN_CALL] = {"chat", true},
    [SPAN_LATE_CALL] = {"late_report"},
    [SPAN_TOOL] = {"execute_tool", true, "gen_ai.tool.name"},
    [SPAN_JOB] = {"job", false, "troupe.job.id"},
    [SPAN_APPROVAL] = {"approval"},
    [SPAN_WAIT] = {"wait"},
};

static void put_status(GString *out, const struct span *span, bool with_content)
{
    set_text(out, "error.type", span->outcome);
    GString *status = g_string_new(NULL);
    /* An error can quote a prompt or a command's output. */
    if (with_content && span->error)
        put_bytes(status, STATUS_MESSAGE, span->error,
                  text_fit(span->error, OTLP_CONTENT_BYTES_MAX));
    put_number(status, STATUS_CODE, CODE_ERROR);
    put_message(out, FIELD_STATUS, status);
}

void otlp_add_span(GString *spans, const struct span *span, bool with_content)
{
    const struct convention *convention = &conventions[span->kind];
    GString *fields = g_string_new(NULL);
    put_id(fields, FIELD_TRACE_ID, TRACE_ID_BYTES, span->run, "", 0);
    /* The record that ends a wait can also begin a turn. */
    put_id(fields, FIELD_SPAN_ID, SPAN_ID_BYTES, span->run, span->kind == SPAN_WAIT ? "wait/" : "",
           span->id);
    if (span->parent)
        put_id(fields, FIELD_PARENT_ID, SPAN_ID_BYTES, span->run, "", span->parent);
    g_autofree char *name =
        g_strdup_printf("%s %.*s", span_is_summary(span) ? "summary" : convention->verb,
                        (int)text_fit(span->name, NAME_TEXT_BYTES_MAX), span->name);
    put_text(fields, FIELD_NAME, g_strchomp(name));
    put_number(fields, FIELD_KIND, span->kind == SPAN_CALL ? KIND_CLIENT : KIND_INTERNAL);
    put_fixed(fields, FIELD_START, (uint64_t)span->start_ms * NANOS_PER_MS);
    put_fixed(fields, FIELD_END, (uint64_t)span->end_ms * NANOS_PER_MS);

    if (convention->is_operation)
        set_text(fields, "gen_ai.operation.name", convention->verb);
    if (convention->name_key)
        set_text(fields, convention->name_key, span->name);
    set_text(fields, "gen_ai.conversation.id", span->run);
    set_text(fields, "gen_ai.agent.name", span->agent);
    set_text(fields, "gen_ai.provider.name", provider_name(span->provider));
    set_text(fields, "troupe.outcome", span->outcome);
    if (span->start_unseen)
        set_number(fields, "troupe.start_unseen", ANY_BOOL, 1);
    if (span->end)
        describe_end(fields, span);
    if (with_content)
        describe_content(fields, span);
    if (span->failed)
        put_status(fields, span, with_content);
    put_message(spans, SCOPE_SPANS_SPANS, fields);
}

GString *otlp_request(struct bytes resource_attributes, struct bytes spans)
{
    GString *scope_spans = g_string_new(NULL);
    put_text(scope_spans, SCOPE_NAME, "troupe");
    put_text(scope_spans, SCOPE_VERSION, TROUPE_VERSION);
    g_string_append_len(enclose(scope_spans, SCOPE_SPANS_SCOPE), spans.data, (gssize)spans.size);
    GString *body = g_string_new(NULL);
    put_bytes(body, RESOURCE_SPANS_RESOURCE, resource_attributes.data, resource_attributes.size);
    put_message(body, RESOURCE_SPANS_SCOPE_SPANS, scope_spans);
    return enclose(body, REQUEST_RESOURCE_SPANS);
}

/* 0 once the bytes run out. */
static uint64_t take_varint(struct bytes bytes, size_t *at)
{
    uint64_t value = 0;
    for (unsigned shift = 0; *at < bytes.size && shift < 64; shift += 7) {
        uint8_t byte = ((const uint8_t *)bytes.data)[(*at)++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return 0;
}

/* Encoders write fields in the order of their numbers, and both of these are the first. */
int64_t otlp_rejected(struct bytes response)
{
    size_t at = 0;
    if (take_varint(response, &at) != (RESPONSE_PARTIAL_SUCCESS << 3 | DELIMITED) ||
        !take_varint(response, &at) ||
        take_varint(response, &at) != (PARTIAL_REJECTED << 3 | VARINT))
        return 0;
    return (int64_t)(take_varint(response, &at) & INT64_MAX);
}
