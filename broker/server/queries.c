#include "broker/server/queries.h"

#include "common/limits.h"

#define PAGE_ITEMS_MAX 1024

struct page {
    struct arena *arena;
    void *items;
    size_t count, bytes;
    bool more;
};

static bool has_room(struct page *page)
{
    page->more = page->count == PAGE_ITEMS_MAX || page->bytes > PAGE_BYTES;
    return !page->more;
}

static struct msg refusal(const struct error *err, struct arena *arena)
{
    return (struct msg){.type = MSG_REFUSED, .refused = {arena_text(arena, err->text)}};
}

static bool add_row(void *context, const struct run_row *row)
{
    struct page *page = context;
    if (!has_room(page))
        return false;
    ((struct run_row *)page->items)[page->count++] = *COPY(page->arena, run_row, row);
    page->bytes += shape_packed_size(run_row_shape(), row);
    return true;
}

struct msg query_runs(struct store *store, const struct msg *request, struct arena *arena)
{
    struct run_query query = {.scope = request->list.all ? RUNS_ALL : RUNS_UNFINISHED,
                              .id_prefix = request->list.prefix,
                              .before_seq = request->list.before};
    struct page page = {arena, arena_new(arena, struct run_row, PAGE_ITEMS_MAX)};
    struct error err;
    if (store_read_runs(store, &query, add_row, &page, &err) < 0)
        return refusal(&err, arena);
    return (struct msg){.type = MSG_RUNS, .runs = {{page.items, page.count}, page.more}};
}

static bool add_event(void *context, struct bytes record)
{
    struct page *page = context;
    if (!has_room(page))
        return false;
    ((struct bytes *)page->items)[page->count++] =
        (struct bytes){arena_bytes(page->arena, record.data, record.size), record.size};
    page->bytes += record.size;
    return true;
}

struct msg query_history(struct store *store, const struct msg *request, struct arena *arena)
{
    struct record_query query = {.run = request->run, .after_seq = request->history.after};
    struct page page = {arena, arena_new(arena, struct bytes, PAGE_ITEMS_MAX)};
    struct error err;
    if (store_read_records(store, &query, add_event, &page, &err) < 0)
        return refusal(&err, arena);
    return (struct msg){.type = MSG_EVENTS, .events = {{page.items, page.count}, page.more}};
}
