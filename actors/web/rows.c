#include "actors/web/rows.h"

#include <string.h>

#include "actors/client/paging.h"
#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/money.h"

/* Older runs are left out of the list, and can still be opened by their ids. */
#define ROWS_MAX 1000000
#define SWEEP_MS 60000
/* Rows are fetched again in rounds, so that a busy run costs the broker one request for each. */
#define ROUND_MS 100
#define ROUND_ROWS_MAX 256

struct rows {
    struct client *client;
    GHashTable *by_id; /* owns them */
    GPtrArray *in_order;
    bool is_sorted, is_complete;
    GHashTable *stale; /* ids */
    unsigned fetching;
    int64_t round_ms;
    unsigned sweep;
    size_t swept;
    int64_t sweep_ms; /* when to read the whole list again; INT64_MAX while that is under way */
};

static void row_destroy(void *data)
{
    struct row *row = data;
    g_free((char *)row->name);
    g_free(row);
}

struct rows *rows_create(struct client *client)
{
    struct rows rows = {.client = client,
                        .by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, row_destroy),
                        .in_order = g_ptr_array_new(),
                        .stale = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&rows, sizeof rows);
}

void rows_destroy(struct rows *rows)
{
    if (!rows)
        return;
    g_hash_table_unref(rows->by_id);
    g_ptr_array_unref(rows->in_order);
    g_hash_table_unref(rows->stale);
    g_free(rows);
}

/* The texts and the packed row share one block, which starts with the name. */
static void fill(struct row *row, const struct run_row *listed, const GString *packed)
{
    const char *caller = listed->caller ? listed->caller : "";
    const char *metadata = listed->metadata ? listed->metadata : "";
    const char *batch = listed->batch ? listed->batch : "";
    g_autofree char *joined = g_strjoin("\n", listed->id, listed->name, listed->task, metadata,
                                        batch, listed->batch_row, NULL);
    g_autofree char *words = g_utf8_casefold(joined, -1);
    char *block =
        g_realloc((char *)row->name, strlen(listed->name) + strlen(words) + strlen(caller) +
                                         strlen(metadata) + strlen(batch) + 5 + packed->len);
    char *words_at = stpcpy(block, listed->name) + 1;
    char *caller_at = stpcpy(words_at, words) + 1;
    char *metadata_at = stpcpy(caller_at, caller) + 1;
    char *batch_at = stpcpy(metadata_at, metadata) + 1;
    char *packed_at = stpcpy(batch_at, batch) + 1;
    row->batch = batch_at;
    row->caller = caller_at;
    row->metadata = metadata_at;
    row->name = block;
    row->words = words_at;
    row->packed = (struct bytes){memcpy(packed_at, packed->str, packed->len), packed->len};
    row->started = listed->started;
    row->status = listed->status;
    row->is_priced = listed->cost_usd.known;
    row->cost_nanousd = money_from_usd_capped(listed->cost_usd.value);
}

static struct row *add(struct rows *rows, const struct run_row *listed)
{
    struct row *row = g_new0(struct row, 1);
    row->seq = listed->seq;
    g_strlcpy(row->id.text, listed->id, sizeof row->id.text);
    guint count = rows->in_order->len;
    if (count && ((const struct row *)rows->in_order->pdata[count - 1])->seq > row->seq)
        rows->is_sorted = false;
    g_ptr_array_add(rows->in_order, row);
    g_hash_table_insert(rows->by_id, row->id.text, row);
    return row;
}

/* Gives the rows of an answer, after keeping them. */
static struct msg_runs keep(struct rows *rows, const struct msg *answer)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    if (answer->type != MSG_RUNS)
        return (struct msg_runs){0};
    EACH (listed, answer->runs.runs) {
        if (!id_is_valid(listed->id))
            continue;
        struct row *row = g_hash_table_lookup(rows->by_id, listed->id);
        row = row ? row : add(rows, listed);
        row->sweep = rows->sweep;
        shape_pack(g_string_truncate(packed, 0), &(struct part){run_row_shape(), listed}, 1);
        if (row->packed.size != packed->len ||
            memcmp(row->packed.data, packed->str, packed->len) != 0)
            fill(row, listed, packed);
    }
    return answer->runs;
}

static void drop_unseen(struct rows *rows)
{
    guint kept = 0;
    EACH_IN (struct row, row, rows->in_order) {
        if (row->sweep == rows->sweep)
            rows->in_order->pdata[kept++] = row;
        else
            g_hash_table_remove(rows->by_id, row->id.text);
    }
    g_ptr_array_set_size(rows->in_order, (int)kept);
}

static void on_page(void *context, const struct msg *answer)
{
    struct rows *rows = context;
    struct msg next = {.type = MSG_LIST, .list.all = true};
    rows->swept += keep(rows, answer).runs.count;
    if (rows->swept < ROWS_MAX && paging_advance(&next, answer)) {
        client_send(rows->client, next, ONE_PAGE, on_page, rows);
        return;
    }
    drop_unseen(rows);
    rows->is_complete = true;
    rows->sweep_ms = clock_monotonic_ms() + SWEEP_MS;
}

static void on_row(void *context, const struct msg *answer)
{
    struct rows *rows = context;
    keep(rows, answer);
    rows->fetching--;
}

void rows_note(struct rows *rows, const struct record *record)
{
    if (!g_hash_table_contains(rows->stale, record->run) &&
        g_hash_table_size(rows->stale) < ROWS_MAX)
        g_hash_table_add(rows->stale, g_strdup(record->run));
}

static void fetch_stale(struct rows *rows)
{
    GHashTableIter at;
    g_hash_table_iter_init(&at, rows->stale);
    for (void *id; rows->fetching < ROUND_ROWS_MAX && g_hash_table_iter_next(&at, &id, NULL);) {
        client_send(rows->client,
                    (struct msg){.type = MSG_LIST, .list = {.prefix = id, .all = true}}, ONE_PAGE,
                    on_row, rows);
        rows->fetching++;
        g_hash_table_iter_remove(&at);
    }
}

void rows_before_sleep(struct rows *rows, int *wait_ms)
{
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms >= rows->sweep_ms) {
        rows->sweep++;
        rows->swept = 0;
        rows->sweep_ms = INT64_MAX;
        client_send(rows->client, (struct msg){.type = MSG_LIST, .list = {.all = true}}, ONE_PAGE,
                    on_page, rows);
    }
    if (rows->fetching || !g_hash_table_size(rows->stale))
        return;
    if (now_ms < rows->round_ms) {
        *wait_ms = clock_until_ms(rows->round_ms, *wait_ms);
        return;
    }
    fetch_stale(rows);
    rows->round_ms = now_ms + ROUND_MS;
}

bool rows_are_complete(const struct rows *rows)
{
    return rows->is_complete;
}

static int by_seq(const void *a, const void *b)
{
    int64_t first = (*(const struct row *const *)a)->seq;
    int64_t second = (*(const struct row *const *)b)->seq;
    return (first > second) - (first < second);
}

const GPtrArray *rows_all(struct rows *rows)
{
    if (!rows->is_sorted)
        g_ptr_array_sort(rows->in_order, by_seq);
    rows->is_sorted = true;
    return rows->in_order;
}

const struct row *rows_find(const struct rows *rows, const char *id)
{
    return g_hash_table_lookup(rows->by_id, id);
}

struct run_row row_unpack(const struct row *row, struct arena *arena)
{
    struct run_row listed;
    struct error err;
    if (shape_unpack(row->packed, run_row_shape(), &listed, arena, &err) < 0)
        g_error("a row that was packed here: %s", err.text);
    return listed;
}
