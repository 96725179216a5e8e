/* approvals.c - the requests that wait for a person, and answering one. */
#include "actors/web/api/api.h"

json_t *api_approval_json(const struct exchange *exchange, const struct approval_row *request)
{
    json_t *value = shape_to_json(approval_row_shape(), request);
    if (exchange->bearer.role == PEER_CALLER)
        json_object_set_new(value, "workspace", json_string(""));
    json_object_set_new(
        value, "url",
        json_sprintf("%s/approvals/%s", exchange->gateway->web_address.url, request->id));
    return value;
}

/* With what tells a person which run it is of. */
static json_t *with_context(const struct exchange *exchange, const struct approval_row *request)
{
    json_t *value = api_approval_json(exchange, request);
    const struct row *row = rows_find(exchange->gateway->rows, request->run);
    if (row) {
        json_object_set_new(value, "name", json_string(row->name));
        json_object_set_new(value, "task", json_string(row_unpack(row, exchange->arena).task));
        json_object_set_new(value, "run_status", json_string(run_status_names[row->status]));
    }
    return value;
}

static void on_page(struct exchange *exchange, const struct msg *answer)
{
    json_t *page = json_array();
    const char *next = NULL;
    EACH (request, answer->pending.requests) {
        json_array_append_new(page, with_context(exchange, request));
        next = answer->pending.more ? request->id : NULL;
    }
    exchange_json(exchange, MHD_HTTP_OK, json_pack("{so ss?}", "approvals", page, "next", next));
}

void api_list_approvals(struct exchange *exchange)
{
    exchange_ask(exchange,
                 (struct msg){.type = MSG_APPROVALS,
                              .approvals.after = exchange_parameter(exchange, "after")},
                 MHD_HTTP_BAD_GATEWAY, on_page);
}

struct inquiry {
    struct approval_row *request; /* only its head, until its event is found */
    struct msg_answer answer;
    const char *warning; /* why the run has no worker */
    const struct cause *cause;
};

static void ask_for_request(struct exchange *exchange, bool even_closed,
                            exchange_callback *callback)
{
    exchange_ask(exchange,
                 (struct msg){.type = MSG_APPROVALS, .approvals = {exchange->operand, even_closed}},
                 MHD_HTTP_BAD_GATEWAY, callback);
}

/* False after responding that there is none. */
static bool keep_head(struct exchange *exchange, const struct msg *answer)
{
    struct inquiry *inquiry = exchange->state;
    if (answer->pending.requests.count)
        inquiry->request = COPY(exchange->arena, approval_row, answer->pending.requests.items);
    else
        exchange_fail(exchange, MHD_HTTP_NOT_FOUND, "there is no request %s", exchange->operand);
    return inquiry->request != NULL;
}

/* Takes `answer`, which may be NULL. */
static void describe(struct exchange *exchange, const struct approval_row *request,
                     const char *state, json_t *answer)
{
    json_t *value = with_context(exchange, request);
    json_object_set_new(value, "state", json_string(state));
    json_object_set_new(value, "answer", answer ? answer : json_null());
    exchange_json(exchange, MHD_HTTP_OK, value);
}

static void look_for_answer(struct exchange *exchange, int64_t after_seq);

static void restore_subject(struct approval_row *request,
                            const struct record_approval_requested *event, struct arena *arena)
{
    event = COPY(arena, record_approval_requested, event);
    request->arguments = event->arguments;
    request->text = event->text;
    request->calls = event->calls;
    request->caution = event->caution;
}

static void on_history(struct exchange *exchange, const struct msg *answer)
{
    struct approval_row *request = ((struct inquiry *)exchange->state)->request;
    g_autoptr(Arena) arena = arena_create();
    int64_t seq = 0;
    EACH (event, answer->events.events) {
        struct record record;
        struct error unused;
        if (record_unpack(*event, &record, arena, &unused) < 0)
            continue;
        seq = record.seq;
        if (record.type == RECORD_APPROVAL_REQUESTED && seq == request->seq)
            restore_subject(request, &record.approval_requested, exchange->arena);
        if (record.type == RECORD_APPROVAL_VOIDED &&
            g_str_equal(record.approval_voided.id, request->id)) {
            seq = 0;
            break;
        }
        if (record.type == RECORD_APPROVAL_ANSWERED &&
            g_str_equal(record.approval_answered.id, request->id)) {
            json_t *given =
                shape_to_json(record_approval_answered_shape(), &record.approval_answered);
            json_object_set_new(given, "time", json_integer(record.time));
            describe(exchange, request, "answered", given);
            return;
        }
    }
    if (seq && answer->events.more)
        look_for_answer(exchange, seq);
    else
        describe(exchange, request, "void", NULL);
}

static void look_for_answer(struct exchange *exchange, int64_t after_seq)
{
    const struct inquiry *inquiry = exchange->state;
    exchange_ask(
        exchange,
        (struct msg){.type = MSG_HISTORY, .run = inquiry->request->run, .history = {after_seq}},
        MHD_HTTP_NOT_FOUND, on_history);
}

static void on_closed(struct exchange *exchange, const struct msg *answer)
{
    if (keep_head(exchange, answer))
        look_for_answer(exchange, answer->pending.requests.items->seq - 1);
}

static void on_open(struct exchange *exchange, const struct msg *answer)
{
    if (answer->pending.requests.count)
        describe(exchange, answer->pending.requests.items, "open", NULL);
    else
        ask_for_request(exchange, true, on_closed);
}

void api_show_approval(struct exchange *exchange)
{
    exchange->state = arena_new(exchange->arena, struct inquiry, 1);
    ask_for_request(exchange, false, on_open);
}

static void on_run_after(struct exchange *exchange, const struct msg *answer)
{
    const struct inquiry *inquiry = exchange->state;
    const struct result *result = answer->result.result;
    const char *warning =
        result->reason == PAUSE_NO_WORKER && inquiry->warning
            ? arena_printf(
                  exchange->arena,
                  "the answer is recorded, but the run is paused: where the gateway runs, %s",
                  inquiry->warning)
            : NULL;
    exchange_json(
        exchange, MHD_HTTP_OK,
        json_pack("{ss ss ss? so*}", "run", result->id, "status", run_status_names[result->status],
                  "warning", warning, "cause",
                  warning && inquiry->cause ? shape_to_json(cause_shape(), inquiry->cause) : NULL));
}

static void on_answered(struct exchange *exchange, const struct msg *answer)
{
    struct inquiry *inquiry = exchange->state;
    if (answer->ok.warning)
        inquiry->warning = arena_text(exchange->arena, answer->ok.warning);
    inquiry->cause = COPY(exchange->arena, cause, answer->ok.cause);
    exchange_ask(exchange,
                 (struct msg){.type = MSG_SHOW, .run = inquiry->request->run, .show.bare = true},
                 MHD_HTTP_NOT_FOUND, on_run_after);
}

/* An answer stands even when the gateway has no worker to offer. */
static void on_definition(struct exchange *exchange, const struct msg *recalled)
{
    struct inquiry *inquiry = exchange->state;
    const struct approval_row *request = inquiry->request;

    struct msg_answer answer = inquiry->answer;
    struct error err;
    answer.worker = gateway_worker(exchange->gateway, recalled->definition.on_fleet, &err);
    if (!answer.worker)
        inquiry->warning = arena_text(exchange->arena, err.text);
    exchange_ask(exchange, (struct msg){.type = MSG_ANSWER, .run = request->run, .answer = answer},
                 MHD_HTTP_CONFLICT, on_answered);
}

static void on_head(struct exchange *exchange, const struct msg *answer)
{
    if (keep_head(exchange, answer))
        exchange_ask(exchange,
                     (struct msg){.type = MSG_RECALL, .run = answer->pending.requests.items->run},
                     MHD_HTTP_NOT_FOUND, on_definition);
}

void api_answer(struct exchange *exchange)
{
    struct inquiry *inquiry = exchange->state = arena_new(exchange->arena, struct inquiry, 1);
    struct msg_answer *answer = &inquiry->answer;
    const char *verdict = NULL;
    unsigned index = 0;
    json_t *arguments = NULL;
    if (!exchange_unpack(exchange, "{ss s?s s?o !}", "verdict", &verdict, "text", &answer->text,
                         "arguments", &arguments) ||
        !exchange_choice(exchange, "verdict", verdict, verdict_names + 1, &index))
        return;
    answer->verdict = index + 1;
    answer->request = exchange->operand;
    answer->by = exchange->bearer.name;
    if (arguments)
        answer->arguments = g_strchomp(arena_adopt(exchange->arena, json_to_line(arguments)));
    ask_for_request(exchange, true, on_head);
}
