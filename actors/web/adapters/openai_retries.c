#include "actors/web/adapters/openai_retries.h"

#include <string.h>

#include "actors/web/api/start.h"
#include "common/base/clock.h"

#define METADATA_KEY "openai_request"
/* The clients give up on an attempt after ten minutes, unless they are told otherwise. */
#define AFTER_END_MS (15 * 60 * 1000)
#define AFTER_START_MS (24 * 3600 * 1000)
#define RECENT_MAX 4096

struct recent {
    struct id request, run;
};

static void remember(GQueue *recents, const char *request, const char *run)
{
    struct recent *recent = g_new(struct recent, 1);
    g_strlcpy(recent->request.text, request, sizeof recent->request.text);
    g_strlcpy(recent->run.text, run, sizeof recent->run.text);
    g_queue_push_head(recents, recent);
    if (recents->length > RECENT_MAX)
        g_free(g_queue_pop_tail(recents));
}

/* The list of runs follows the journal by a moment, so it may lack the very latest. */
static const char *find_unlisted(struct exchange *exchange, const char *request)
{
    for (GList *at = exchange->gateway->openai_requests.head; at; at = at->next) {
        const struct recent *recent = at->data;
        if (g_str_equal(recent->request.text, request))
            return rows_find(exchange->gateway->rows, recent->run.text) ? NULL : recent->run.text;
    }
    return NULL;
}

static const char *find_listed(struct exchange *exchange, const char *request)
{
    const GPtrArray *rows = rows_all(exchange->gateway->rows);
    int64_t now_ms = clock_wall_ms();
    for (guint i = rows->len; i-- > 0;) {
        const struct row *row = rows->pdata[i];
        if (row->started < now_ms - AFTER_START_MS)
            break;
        if (!g_str_equal(row->caller, exchange->bearer.name) || !strstr(row->metadata, request))
            continue;
        bool is_over = row->status >= RUN_PAUSED &&
                       row_unpack(row, exchange->arena).updated < now_ms - AFTER_END_MS;
        return is_over ? NULL : row->id.text;
    }
    return NULL;
}

const char *openai_retries_choose_run(struct exchange *exchange, const char *fingerprint,
                                      json_t *metadata)
{
    const char *request = start_id_for_key(exchange, METADATA_KEY, fingerprint);
    const char *count = exchange_header(exchange, "X-Stainless-Retry-Count");
    const char *run = NULL;
    json_object_set_new(metadata, METADATA_KEY, json_string(request));
    if (count && g_ascii_strtoll(count, NULL, 10) > 0) {
        run = find_unlisted(exchange, request);
        if (!run && !rows_are_complete(exchange->gateway->rows)) {
            exchange_add_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, "2");
            exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                          "the gateway has only just started; try again");
            return NULL;
        }
        run = run ? run : find_listed(exchange, request);
    }
    if (run)
        return arena_text(exchange->arena, run);
    run = arena_text(exchange->arena, id_random().text);
    remember(&exchange->gateway->openai_requests, request, run);
    return run;
}
