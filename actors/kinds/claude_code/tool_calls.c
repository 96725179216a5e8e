#include "actors/kinds/claude_code/tool_calls.h"

#include <string.h>

#include "actors/runtime/child/capture.h"
#include "common/base/clock.h"
#include "common/base/loose_json.h"
#include "common/pipeline/gate.h"

/* The broker's `nudge` can be lost, so a pending request is also repeated this often. */
#define ASK_AGAIN_MS 3000
/* The most calls that may be without a result. Beyond it, a request for permission is refused, and
 * any other call is not journaled. */
#define OPEN_CALLS_MAX 1000

enum call_state {
    CALL_WRITTEN, /* the model has written it; it may ask permission, or just run */
    CALL_ASKING,
    CALL_STARTED, /* it was permitted, and its start is in the journal */
    CALL_DENIED,
};

struct call {
    char *id, *tool;
    json_t *input;
    enum call_state state;
    char *request_id, *denial;
    int64_t since_ms;
};

struct tool_calls {
    struct lease *lease;
    struct duplex *duplex;
    GQueue open, asking;  /* of calls; the first owns them */
    int64_t ask_again_ms; /* 0 unless a person is being asked about the first of `asking` */
};

struct tool_calls *tool_calls_create(struct lease *lease, struct duplex *duplex)
{
    struct tool_calls *calls = g_new(struct tool_calls, 1);
    *calls = (struct tool_calls){lease, duplex};
    return calls;
}

static int compare_id(const void *call, const void *id)
{
    return strcmp(((const struct call *)call)->id, id);
}

static int compare_request_id(const void *call, const void *id)
{
    return strcmp(((const struct call *)call)->request_id, id);
}

static struct call *find(GQueue *queue, GCompareFunc compare, const char *id)
{
    GList *link = g_queue_find_custom(queue, id, compare);
    return link ? link->data : NULL;
}

static struct call *open_call(struct tool_calls *calls, const struct line_call *decoded)
{
    struct call *call = find(&calls->open, compare_id, decoded->id);
    if (call || calls->open.length >= OPEN_CALLS_MAX)
        return call;
    call = g_new(struct call, 1);
    *call = (struct call){g_strdup(decoded->id), g_strdup(decoded->tool),
                          json_incref(decoded->input), .since_ms = clock_monotonic_ms()};
    g_queue_push_tail(&calls->open, call);
    return call;
}

/* String by string, since JSON's escapes can hide a key. The parser has bounded the depth. */
// NOLINTNEXTLINE(misc-no-recursion)
static json_t *redacted(json_t *value, const struct secrets *secrets)
{
    if (json_is_string(value)) {
        g_autofree char *text = secrets_redact(secrets, json_string_value(value));
        return json_string(text);
    }
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, redacted(json_array_get(value, i), secrets));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        g_autofree char *key = secrets_redact(secrets, json_object_iter_key(at));
        json_object_set_new(copy, key, redacted(json_object_iter_value(at), secrets));
    }
    return copy;
}

static struct foreign_call describe(const struct call *call, const struct secrets *secrets,
                                    struct arena *arena)
{
    json_auto_t *input = redacted(call->input, secrets);
    return (struct foreign_call){arena_adopt(arena, secrets_redact(secrets, call->id)),
                                 arena_adopt(arena, secrets_redact(secrets, call->tool)),
                                 arena_adopt(arena, json_text(input))};
}

static const char *capped(const char *text, const struct secrets *secrets, struct arena *arena)
{
    struct capture *capture = capture_create(TOOL_OUTPUT_BYTES_MAX);
    capture_append(capture, text, strlen(text));
    const char *kept = arena_adopt(arena, capture_text(capture, secrets));
    capture_destroy(capture);
    return kept;
}

static void stop_asking(struct tool_calls *calls, struct call *call, const char *denial)
{
    if (call == g_queue_peek_head(&calls->asking))
        calls->ask_again_ms = 0;
    g_queue_remove(&calls->asking, call);
    call->state = denial ? CALL_DENIED : CALL_STARTED;
    call->since_ms = clock_monotonic_ms();
    g_free(call->denial);
    call->denial = denial ? g_strconcat(outcome_opening(OUTCOME_DENIED), denial, NULL) : NULL;
}

static void withdraw(struct tool_calls *calls, struct call *call)
{
    if (!call || call->state != CALL_ASKING)
        return;
    calls->lease->pending_report.withdrawn =
        calls->ask_again_ms && call == g_queue_peek_head(&calls->asking);
    stop_asking(calls, call, "The request for approval was withdrawn.");
    if (calls->lease->pending_report.withdrawn)
        lease_flush(calls->lease);
}

/* Records the call's result and frees it. Claude Code runs some calls without asking, so the start
 * of such a call is journaled only now. */
static void close_call(struct tool_calls *calls, struct call *call, struct action_result result)
{
    struct lease *lease = calls->lease;
    g_autoptr(Arena) arena = arena_create();
    struct foreign_call record = describe(call, lease->secrets, arena);
    withdraw(calls, call);
    bool is_forbidden = gate_of(lease->agent, &(struct action){call->id, call->tool}) == GATE_DENY;
    if (result.outcome != OUTCOME_OK && call->state == CALL_DENIED) {
        result = (struct action_result){OUTCOME_DENIED, call->denial};
    } else if (result.outcome == OUTCOME_FAILED && is_forbidden) {
        result.outcome = OUTCOME_DENIED;
    } else if (call->state != CALL_STARTED) {
        if (strlen(record.arguments) > TOOL_OUTPUT_BYTES_MAX) {
            json_auto_t *part =
                json_pack("{s:s}", "abridged", capped(record.arguments, NULL, arena));
            record.arguments = arena_adopt(arena, json_text(part));
        }
        lease_observe(lease, &record);
    }
    result.output = capped(result.output, lease->secrets, arena);
    result.duration_ms = clock_monotonic_ms() - call->since_ms;
    lease_observe(lease, &(struct foreign_call){record.call_id, record.tool, "{}", &result});

    g_queue_remove(&calls->open, call);
    json_decref(call->input);
    g_free(call->id);
    g_free(call->tool);
    g_free(call->request_id);
    g_free(call->denial);
    g_free(call);
}

void tool_calls_end(struct tool_calls *calls)
{
    g_autofree char *output =
        g_strconcat(outcome_opening(OUTCOME_UNKNOWN), "The turn ended first.", NULL);
    while (calls->open.length)
        close_call(calls, g_queue_peek_head(&calls->open),
                   (struct action_result){OUTCOME_UNKNOWN, output});
    g_free(calls);
}

static void on_permission(struct tool_calls *calls, const struct line *line)
{
    struct call *call = open_call(calls, line->calls);
    if (!call || call->state == CALL_ASKING) {
        duplex_send(calls->duplex, line_deny(line->id, "Too many requests are open."));
        return;
    }
    /* What is approved is what the request says, whatever the model first wrote. */
    json_decref(call->input);
    g_free(call->tool);
    g_free(call->request_id);
    call->input = json_incref(line->calls->input);
    call->tool = g_strdup(line->calls->tool);
    call->request_id = g_strdup(line->id);
    call->state = CALL_ASKING;
    g_queue_push_tail(&calls->asking, call);
}

static void on_result(struct tool_calls *calls, const struct line_call *decoded)
{
    struct call *call = find(&calls->open, compare_id, decoded->id);
    /* After an interrupt Claude Code reports every call as rejected, even one that it had begun. */
    enum outcome failure = calls->lease->mailbox->halted ? OUTCOME_UNKNOWN : OUTCOME_FAILED;
    if (call)
        close_call(
            calls, call,
            (struct action_result){decoded->is_error ? failure : OUTCOME_OK, decoded->output});
}

void tool_calls_on_line(struct tool_calls *calls, const struct line *line)
{
    if (line->kind == LINE_PERMISSION)
        on_permission(calls, line);
    if (line->kind == LINE_WITHDRAWAL)
        withdraw(calls, find(&calls->asking, compare_request_id, line->id));
    for (size_t i = 0; line->kind == LINE_CALLS && i < line->call_count; i++)
        open_call(calls, &line->calls[i]);
    for (size_t i = 0; line->kind == LINE_RESULTS && i < line->call_count; i++)
        on_result(calls, &line->calls[i]);
}

static void deny(struct tool_calls *calls, struct call *call, const char *why)
{
    stop_asking(calls, call, why);
    duplex_send(calls->duplex, line_deny(call->request_id, call->denial));
}

/* False if the broker wants the lease back. */
static bool ask(struct tool_calls *calls, struct call *call)
{
    g_autoptr(Arena) arena = arena_create();
    struct foreign_call request = describe(call, calls->lease->secrets, arena);
    struct msg_proceed grant;
    /* Never abridged: a person must see all that will happen. */
    if (strlen(request.arguments) > TEXT_BYTES_MAX) {
        deny(calls, call, "Its arguments are too large.");
        return true;
    }
    if (!lease_permit(calls->lease, &request, &grant))
        return false;
    if (grant.pending) {
        calls->ask_again_ms = clock_monotonic_ms() + ASK_AGAIN_MS;
        return true;
    }
    if (!grant.arguments) {
        deny(calls, call, grant.instead ? grant.instead->output : "It was not approved.");
        return true;
    }
    /* Unless a person edited them, it gets its own arguments back, with nothing redacted. */
    json_auto_t *input = g_str_equal(grant.arguments, request.arguments)
                             ? json_incref(call->input)
                             : loose_parse_object(grant.arguments);
    if (!input) {
        deny(calls, call, "The edited arguments are not a JSON object.");
        return true;
    }
    stop_asking(calls, call, NULL);
    duplex_send(calls->duplex, line_allow(call->request_id, input));
    return true;
}

bool tool_calls_answer(struct tool_calls *calls, int *wait_ms)
{
    while (calls->asking.length) {
        if (!calls->lease->mailbox->nudged && clock_monotonic_ms() < calls->ask_again_ms) {
            *wait_ms = clock_until_ms(calls->ask_again_ms, *wait_ms);
            return true;
        }
        /* Asking the broker can use up the socket's wakeup for another message, so the caller must
         * not sleep before it looks again. */
        *wait_ms = 0;
        if (!ask(calls, g_queue_peek_head(&calls->asking)))
            return false;
    }
    return false;
}
