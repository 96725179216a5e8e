#include "broker/server/queries.h"

#include "common/base/limits.h"

#define PAGE_ITEMS_MAX 1024
#define PRUNE_RUNS_MAX 256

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

static bool add_row(void *context, const struct run_row *row)
{
    struct page *page = context;
    if (!has_room(page))
        return false;
    ((struct run_row *)page->items)[page->count++] = *COPY(page->arena, run_row, row);
    page->bytes += shape_packed_size(run_row_shape(), row);
    return true;
}

static struct msg query_runs(struct store *store, const struct msg *request, struct arena *arena)
{
    struct run_query wanted = {.scope = request->list.all ? RUNS_ALL : RUNS_UNFINISHED,
                               .id_prefix = request->list.prefix,
                               .before_seq = request->list.before};
    struct page page = {arena, arena_new(arena, struct run_row, PAGE_ITEMS_MAX)};
    store_read_runs(store, &wanted, add_row, &page);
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

static struct msg query_history(struct store *store, const struct msg *request, struct arena *arena)
{
    struct record_query wanted = {.run = request->run, .after_seq = request->history.after};
    struct page page = {arena, arena_new(arena, struct bytes, PAGE_ITEMS_MAX)};
    store_read_records(store, &wanted, add_event, &page);
    return (struct msg){.type = MSG_EVENTS, .events = {{page.items, page.count}, page.more}};
}

static bool add_approval(void *context, struct bytes packed)
{
    struct page *page = context;
    struct error unused;
    if (!has_room(page))
        return false;
    struct approval_row *row = (struct approval_row *)page->items + page->count;
    page->count += shape_unpack(packed, approval_row_shape(), row, page->arena, &unused) == 0;
    page->bytes += packed.size;
    return true;
}

static struct msg query_approvals(struct store *store, const struct msg *request,
                                  struct arena *arena)
{
    const struct msg_approvals *asked = &request->approvals;
    const char *kind = asked->all ? FACT_REQUEST : FACT_PENDING;
    struct fact_query wanted = {
        arena_printf(arena, "%s%s", kind, asked->prefix ? asked->prefix : ""),
        asked->after ? arena_printf(arena, "%s%s/", kind, asked->after) : NULL};
    struct page page = {arena, arena_new(arena, struct approval_row, PAGE_ITEMS_MAX)};
    store_read_facts(store, &wanted, add_approval, &page);
    return (struct msg){.type = MSG_PENDING, .pending = {{page.items, page.count}, page.more}};
}

struct pruning {
    int64_t before_ms;
    int64_t numbers[PRUNE_RUNS_MAX];
    size_t count;
    int64_t looked_at; /* the seq of the last run */
};

static bool collect_finished(void *context, const struct run_row *row)
{
    struct pruning *pruning = context;
    bool has_finished =
        row->status == RUN_DONE || row->status == RUN_FAILED || row->status == RUN_CANCELLED;
    if (has_finished && !row->undelivered && row->updated < pruning->before_ms)
        pruning->numbers[pruning->count++] = row->seq;
    pruning->looked_at = row->seq;
    return pruning->count < PRUNE_RUNS_MAX;
}

static bool keep_active(void *context, const struct run_row *row)
{
    struct pruning *pruning = context;
    for (size_t i = 0; i < pruning->count; i++)
        if (pruning->numbers[i] == row->seq)
            pruning->numbers[i] = pruning->numbers[--pruning->count];
    return true;
}

/* Deletes one page of finished runs, so that other requests do not wait long. Runs that the index
 * shows as active are kept, because the core still has those in memory. */
static struct msg prune(struct store *store, const struct msg *request, UNUSED struct arena *arena)
{
    struct pruning pruning = {.before_ms = request->prune.before, .looked_at = request->prune.from};
    store_read_runs(store,
                    &(struct run_query){.scope = RUNS_ALL, .before_seq = request->prune.from},
                    collect_finished, &pruning);
    bool more = pruning.count == PRUNE_RUNS_MAX;
    store_read_runs(store, &(struct run_query){.scope = RUNS_ACTIVE}, keep_active, &pruning);
    for (size_t i = 0; i < pruning.count; i++)
        store_delete_run(store, pruning.numbers[i]);
    int64_t bytes = store_shrink(store);
    return (struct msg){
        .type = MSG_PRUNED,
        .pruned = {(int64_t)pruning.count, bytes, more || bytes, pruning.looked_at}};
}

query *query_for(enum msg_type type)
{
    static query *const queries[MSG_TYPE_COUNT] = {[MSG_LIST] = query_runs,
                                                   [MSG_HISTORY] = query_history,
                                                   [MSG_APPROVALS] = query_approvals,
                                                   [MSG_PRUNE] = prune};
    return queries[type];
}
