#include "actors/model/decoder.h"

#include <string.h>

#include "actors/model/call_failure.h"
#include "actors/model/dialect.h"
#include "actors/model/usage.h"
#include "actors/net/sse.h"
#include "common/base/text.h"

/* One event can hold the whole reply, escaped. */
#define EVENT_BYTES_MAX (4 * REPLY_BYTES_MAX)
#define ERROR_BODY_BYTES_MAX (256 * KIB)
#define BLANKS " \t\r\n"

/* Told from the first byte, because servers mislabel their responses. */
enum framing { FRAMING_UNKNOWN, FRAMING_EVENTS, FRAMING_WHOLE };

struct decoder {
    const struct model *model;
    const struct dialect *dialect;
    struct draft *draft;
    int status;
    struct retry_advice advice;

    enum framing framing;
    struct sse *sse;
    GString *envelope; /* of the last chat chunk */
    GString *body;
    bool has_progressed; /* in the current feed */
    bool is_garbled;     /* an event could not be read, so part of the reply is missing */
    bool is_foreign;     /* the body is not of this API at all */
};

static json_t *parse_report(const char *bytes, size_t size)
{
    json_t *report = loose_parse(bytes, size);
    if (report)
        return report;
    g_autofree char *text = text_from_bytes(bytes, size);
    return json_string(text);
}

static enum event_reading read_object(struct decoder *decoder, char *data, size_t size)
{
    if (decoder->model->provider->api == API_OPENAI_CHAT)
        return chat_read_chunk(decoder->draft, data, size, decoder->envelope);
    json_auto_t *value = loose_parse(data, size);
    if (!value)
        return EVENT_GARBLED;
    return decoder->dialect->read_event(decoder->draft, value) ? EVENT_CONTENT : EVENT_FILLER;
}

static void on_event(void *context, const struct sse_event *event)
{
    struct decoder *decoder = context;
    struct draft *draft = decoder->draft;
    bool is_chat = decoder->model->provider->api == API_OPENAI_CHAT;
    if (draft->ended || draft->too_large || decoder->is_garbled)
        return;
    char *data = event->data + strspn(event->data, BLANKS);
    const char *end = event->data + event->size;
    if (strcmp(event->name, "error") == 0 || (data[0] == '[' && data[1] == '{')) {
        json_auto_t *report = parse_report(data, (size_t)(end - data));
        draft_fail(draft, report);
    }
    if (is_chat && *data == '[' && g_str_has_prefix(data, "[DONE]")) {
        draft->ended = true;
        draft_stop(draft, "stop"); /* the only ending that Snowflake gives */
        draft->usage_is_final |= !draft->error;
    }
    if (*data != '{')
        return;
    enum event_reading reading = read_object(decoder, data, (size_t)(end - data));
    decoder->has_progressed |= reading == EVENT_CONTENT;
    /* Once the model has stopped, only its count can be lost. */
    decoder->is_garbled = reading == EVENT_GARBLED && draft->ending == ENDING_NONE;
}

struct decoder *decoder_create(const struct model *model, const struct call_hooks *hooks)
{
    struct decoder *decoder = g_new(struct decoder, 1);
    *decoder = (struct decoder){.model = model,
                                .dialect = dialect_of(model->provider->api),
                                .draft = draft_create(model, hooks),
                                .sse = sse_create(EVENT_BYTES_MAX, on_event, decoder),
                                .envelope = g_string_new(NULL),
                                .body = g_string_new(NULL)};
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    draft_destroy(decoder->draft);
    sse_destroy(decoder->sse);
    g_string_free(decoder->envelope, TRUE);
    g_string_free(decoder->body, TRUE);
    g_free(decoder);
}

static bool was_refused(const struct decoder *decoder)
{
    return decoder->status >= 300;
}

void decoder_start(struct decoder *decoder, int status, struct retry_advice advice)
{
    decoder->status = status;
    if (was_refused(decoder))
        decoder->advice = advice;
}

/* Blanks, and the bytes of a byte order mark. */
static size_t count_padding(const char *bytes, size_t size)
{
    size_t count = 0;
    while (count < size && bytes[count] && strchr(BLANKS "\xEF\xBB\xBF", bytes[count]))
        count++;
    return count;
}

enum http_reading decoder_feed(struct decoder *decoder, const char *bytes, size_t size)
{
    struct draft *draft = decoder->draft;
    size_t padding = count_padding(bytes, size);
    if (decoder->framing == FRAMING_UNKNOWN) {
        if (padding == size)
            return HTTP_FILLER;
        bool is_whole = was_refused(decoder) || strchr("{[<", bytes[padding]);
        decoder->framing = is_whole ? FRAMING_WHOLE : FRAMING_EVENTS;
        bytes += padding;
        size -= padding;
        padding = 0;
    }
    if (decoder->framing == FRAMING_EVENTS) {
        decoder->has_progressed = false;
        draft->too_large |= !sse_feed(decoder->sse, bytes, size);
    } else {
        size_t bytes_max = was_refused(decoder) ? ERROR_BODY_BYTES_MAX : EVENT_BYTES_MAX;
        size_t room = bytes_max - decoder->body->len;
        g_string_append_len(decoder->body, bytes, (gssize)MIN(size, room));
        draft->too_large |= size > room;
        decoder->has_progressed = padding < size;
    }
    if (draft->ended || draft->error || draft->too_large || decoder->is_garbled)
        return HTTP_ENOUGH;
    return decoder->has_progressed ? HTTP_CONTENT : HTTP_FILLER;
}

static void read_whole(struct decoder *decoder)
{
    struct draft *draft = decoder->draft;
    json_auto_t *body = loose_parse(decoder->body->str, decoder->body->len);
    if (!body) {
        decoder->is_foreign = decoder->body->str[0] == '<';
        return;
    }
    if (member(body, "error") || member(json_array_get(body, 0), "error"))
        draft_fail(draft, body);
    draft->ended = decoder->dialect->read_whole(draft, body);
    decoder->is_foreign = !draft->ended;
}

static struct attempt too_large(const struct model *model, struct arena *arena)
{
    return failure(model, ATTEMPT_FAILED, arena,
                   "the reply passes the limit of %zu MiB of text, or %zu MiB and %d parts in "
                   "all; lower max_tokens",
                   TEXT_BYTES_MAX / MIB, REPLY_BYTES_MAX / MIB, REPLY_PIECES_MAX);
}

static struct attempt take_reply(const struct decoder *decoder, struct arena *arena)
{
    json_auto_t *state = decoder->dialect->state(decoder->draft);
    const struct reply *reply = draft_reply(decoder->draft, decoder->model, state, arena);
    if (!reply)
        return too_large(decoder->model, arena);
    if (decoder->draft->ending == ENDING_CALLS && reply->stop == STOP_END)
        return failure(decoder->model, ATTEMPT_RETRYABLE, arena,
                       "the model stopped to call a tool, but no call came; check that the server "
                       "can parse this model's tool calls");
    return (struct attempt){.outcome = ATTEMPT_REPLIED, .reply = reply};
}

static struct attempt classify_response(struct decoder *decoder, struct http_result result,
                                        const char *cause, struct arena *arena)
{
    const struct model *model = decoder->model;
    const struct draft *draft = decoder->draft;
    /* A refusal is final, whatever became of the stream after it. */
    if (draft_is_refusal(draft) && !draft->too_large)
        return take_reply(decoder, arena);
    if (draft->error)
        return failure_reported(model, decoder->status, draft->error, decoder->advice, arena);
    if (draft->too_large)
        return too_large(model, arena);
    /* The stop reason decides, and not the closing event, which some servers never send. */
    switch (draft->ending) {
    case ENDING_COMPLETE:
    case ENDING_CALLS:
    case ENDING_OUTPUT_CAP:
    case ENDING_BLOCKED:
        return take_reply(decoder, arena);
    case ENDING_UNKNOWN:
    case ENDING_FAULT:
    case ENDING_CONTEXT:
        return failure_of_ending(model, draft->ending, draft->reason, arena);
    case ENDING_NONE:
        break;
    }
    if (result.outcome != HTTP_COMPLETE)
        return failure_of_transport(model, result, cause, arena);
    if (decoder->is_foreign) {
        g_autofree char *url = http_url_for_display(model->provider->base_url);
        return failure(model, ATTEMPT_FAILED, arena,
                       "what %s sent is not a reply in %s form; check base_url and api", url,
                       api_names[model->provider->api]);
    }
    return failure(model, ATTEMPT_RETRYABLE, arena,
                   "the reply broke off before its end; try again later, and if it always does, "
                   "check that the server's api is %s",
                   api_names[model->provider->api]);
}

struct attempt decoder_finish(struct decoder *decoder, struct http_result result, const char *cause,
                              struct arena *arena)
{
    struct draft *draft = decoder->draft;
    if (was_refused(decoder)) {
        json_auto_t *report = parse_report(decoder->body->str, decoder->body->len);
        return failure_reported(decoder->model, decoder->status, report, decoder->advice, arena);
    }
    if (decoder->framing == FRAMING_EVENTS)
        sse_finish(decoder->sse);
    else if (decoder->framing == FRAMING_WHOLE && !draft->too_large)
        read_whole(decoder);
    draft_end_text(draft);
    struct attempt attempt = classify_response(decoder, result, cause, arena);
    attempt.may_be_billed = result.sent;
    if (draft->usage_is_final)
        attempt.usage = usage_read(decoder->model->provider->api, draft->usage,
                                   draft->quirks.reports_cost, arena);
    return attempt;
}
