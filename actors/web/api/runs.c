/* runs.c - the list of runs, and one run's result. */
#include "actors/web/api/api.h"

#include <string.h>

#include "actors/web/caller_view.h"
#include "common/base/money.h"

#define LIMIT_USUAL 50
#define LIMIT_MAX 1000
#define QUERY_WORDS_MAX 8
#define STATUS_COUNT (RUN_CANCELLED + 1)

struct filter {
    unsigned statuses; /* a bit for each; none for all */
    char **words;
    const char *name, *caller, *batch;
    char **metadata; /* a key and its value; or NULL */
    int64_t since, before, limit;
};

static bool read_statuses(struct exchange *exchange, unsigned *statuses)
{
    const char *text = exchange_parameter(exchange, "status");
    g_auto(GStrv) names = g_strsplit(text ? text : "", ",", -1);
    for (char **name = names; *name; name++) {
        unsigned index = 0;
        if (!exchange_choice(exchange, "status", *name, run_status_names + 1, &index))
            return false;
        *statuses |= 1U << (index + 1);
    }
    return true;
}

static bool read_number(struct exchange *exchange, const char *name, int64_t least, int64_t most,
                        int64_t *number)
{
    return exchange_number(exchange, name, exchange_parameter(exchange, name), least, most, number);
}

static bool has_metadata(const struct row *row, const char *key, const char *value)
{
    g_autoptr(json_t) metadata = *row->metadata ? json_read(row->metadata, 0, NULL) : NULL;
    const char *found = json_string_value(json_object_get(metadata, key));
    return found && (!value || g_str_equal(found, value));
}

static bool is_found(const struct row *row, const struct filter *filter)
{
    if (row->started < filter->since || (filter->name && !g_str_equal(row->name, filter->name)))
        return false;
    if (filter->batch && !g_str_equal(row->batch, filter->batch))
        return false;
    if (filter->caller && !g_str_equal(row->caller, filter->caller))
        return false;
    for (char **word = filter->words; *word; word++)
        if (!strstr(row->words, *word))
            return false;
    return !filter->metadata || has_metadata(row, filter->metadata[0], filter->metadata[1]);
}

static json_t *search(struct exchange *exchange, const struct filter *filter)
{
    const GPtrArray *rows = rows_all(exchange->gateway->rows);
    json_t *page = json_array();
    json_int_t by_status[STATUS_COUNT] = {0};
    json_int_t total = 0;
    int64_t last_seq = 0;
    int64_t cost_nanousd = 0;
    bool is_priced = true;
    bool more = false;
    for (guint i = rows->len; i-- > 0;) {
        const struct row *row = rows->pdata[i];
        if (!is_found(row, filter))
            continue;
        by_status[row->status]++;
        cost_nanousd = money_add(cost_nanousd, row->cost_nanousd);
        is_priced &= row->is_priced;
        if (filter->statuses && !(filter->statuses & 1U << row->status))
            continue;
        total++;
        if (row->seq >= filter->before || (more = (int64_t)json_array_size(page) == filter->limit))
            continue;
        struct run_row listed = row_unpack(row, exchange->arena);
        json_array_append_new(page, caller_view_row(exchange, &listed));
        last_seq = row->seq;
    }
    json_t *counts = json_object();
    for (unsigned status = RUN_NONE + 1; status < STATUS_COUNT; status++)
        json_object_set_new(counts, run_status_names[status], json_integer(by_status[status]));
    return json_pack("{so so sI so so sb}", "runs", page, "next",
                     more ? json_integer(last_seq) : json_null(), "total", total, "counts", counts,
                     "cost_usd", is_priced ? json_real(money_to_usd(cost_nanousd)) : json_null(),
                     "complete", rows_are_complete(exchange->gateway->rows));
}

void api_list_runs(struct exchange *exchange)
{
    const char *query = exchange_parameter(exchange, "q");
    g_autofree char *folded = g_utf8_casefold(query ? query : "", -1);
    g_auto(GStrv) words = g_strsplit(g_strstrip(folded), " ", QUERY_WORDS_MAX);
    const char *pair = exchange_parameter(exchange, "metadata");
    g_auto(GStrv) metadata = pair && *pair ? g_strsplit(pair, "=", 2) : NULL;
    bool is_caller = exchange->bearer.role == PEER_CALLER;
    struct filter filter = {.words = words,
                            .metadata = metadata,
                            .caller = is_caller ? exchange->bearer.name
                                                : exchange_parameter(exchange, "caller"),
                            .name = exchange_parameter(exchange, "name"),
                            .batch = exchange_parameter(exchange, "batch"),
                            .before = SHAPE_INT_MAX,
                            .limit = LIMIT_USUAL};
    if (read_statuses(exchange, &filter.statuses) &&
        read_number(exchange, "since", 0, SHAPE_INT_MAX, &filter.since) &&
        read_number(exchange, "before", 1, SHAPE_INT_MAX, &filter.before) &&
        read_number(exchange, "limit", 1, LIMIT_MAX, &filter.limit))
        exchange_json(exchange, MHD_HTTP_OK, search(exchange, &filter));
}

struct showing {
    unsigned status;
    int64_t prompt; /* or 0 */
};

/* The result's own `output` is of the latest turn, which need not be this prompt's. */
static const char *reply_to_prompt(const struct msg_result *page)
{
    const struct result_turn_list turns = page->result->turns;
    if (!page->prompt || page->prompt->failed)
        return NULL;
    for (size_t i = (size_t)page->earlier_turns; i < turns.count; i++)
        if (!turns.items[i].parent && !turns.items[i].handoff)
            return turns.items[i].text;
    return NULL;
}

static json_t *describe_prompt(const struct exchange *exchange, int64_t prompt,
                               const struct msg_result *page)
{
    const struct outcome_of_turn *outcome = page->prompt;
    return json_pack("{sI ss? ss? ss?}", "id", (json_int_t)prompt, "finish",
                     outcome ? finish_names[outcome->finish] : NULL, "error",
                     outcome ? caller_view_error(exchange, outcome->error, outcome->cause) : NULL,
                     "reply", reply_to_prompt(page));
}

static void on_result(struct exchange *exchange, const struct msg *answer)
{
    const struct showing *showing = exchange->state;
    const struct result *result = answer->result.result;
    if (answer->result.more) {
        exchange_fail(exchange, MHD_HTTP_CONFLICT,
                      "the result is larger than %zu MiB; ask for less detail, or for its events",
                      RESULT_BYTES_MAX / MIB);
        return;
    }
    json_t *value = caller_view_result(exchange, result);
    /* The shape leaves out an empty conversation, but the API always has the field. */
    if (!json_object_get(value, "conversation"))
        json_object_set_new(value, "conversation", json_array());
    json_t *pending = json_object_get(value, "pending");
    for (size_t i = 0; i < result->pending.count; i++)
        json_array_set_new(pending, i, api_approval_json(exchange, &result->pending.items[i]));
    if (showing->prompt)
        json_object_set_new(value, "prompt",
                            describe_prompt(exchange, showing->prompt, &answer->result));
    exchange_json(exchange, showing->status, value);
}

static void show_run(struct exchange *exchange, const char *run, struct msg_show show,
                     unsigned status)
{
    struct showing showing = {status, show.prompt};
    exchange->state = arena_bytes(exchange->arena, &showing, sizeof showing);
    if ((show.wait = exchange->is_held))
        show.until = show.prompt ? UNTIL_TURN : UNTIL_NO_WORK;
    exchange_ask_pages(exchange, (struct msg){.type = MSG_SHOW, .run = run, .show = show},
                       RESULT_BYTES_MAX, MHD_HTTP_NOT_FOUND, on_result);
}

bool api_read_wait(struct exchange *exchange)
{
    bool waits = false;
    return exchange_switch(exchange, "wait", &waits) && (!waits || exchange_hold(exchange));
}

void api_respond_with_run(struct exchange *exchange, const char *run, unsigned status)
{
    show_run(exchange, run, (struct msg_show){.brief = true, .bare = !exchange->is_held}, status);
}

void api_on_submitted(struct exchange *exchange, const struct msg *answer)
{
    api_respond_with_run(exchange, answer->run, MHD_HTTP_CREATED);
}

void api_respond_with_prompt(struct exchange *exchange, const char *run, int64_t prompt)
{
    show_run(exchange, run,
             (struct msg_show){.brief = true, .bare = !exchange->is_held, .prompt = prompt},
             MHD_HTTP_ACCEPTED);
}

void api_show_run(struct exchange *exchange)
{
    enum { FULL, BRIEF, BARE };
    unsigned detail = FULL;
    if (exchange_choice(exchange, "detail", exchange_parameter(exchange, "detail"),
                        (const char *[]){"full", "brief", "bare", NULL}, &detail) &&
        api_read_wait(exchange))
        show_run(exchange, exchange->operand,
                 (struct msg_show){.brief = detail == BRIEF, .bare = detail == BARE}, MHD_HTTP_OK);
}
