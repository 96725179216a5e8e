#include "broker/core/handlers/queries.h"

#include "broker/core/flow/advance.h"
#include "broker/core/ledger/provider_health.h"
#include "broker/core/scheduler/scheduler.h"
#include "broker/core/state/run_cache.h"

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

static bool add_row(void *context, const struct run_row *row)
{
    struct page *page = context;
    if (!has_room(page))
        return false;
    ((struct run_row *)page->items)[page->count++] = *COPY(page->arena, run_row, row);
    page->bytes += shape_packed_size(run_row_shape(), row);
    return true;
}

int on_list(struct core *core, struct request *request, UNUSED struct error *err)
{
    const struct msg_list *list = &request->msg->list;
    struct run_query query = {.scope = list->all ? RUNS_ALL : RUNS_UNFINISHED,
                              .id_prefix = list->prefix,
                              .before_seq = list->before};
    struct run_row *rows = arena_new(request->arena, struct run_row, PAGE_ITEMS_MAX);
    struct page page = {request->arena, rows};
    core->effects.read_runs(core->effects.context, &query, add_row, &page);
    for (struct run_row *row = rows; row < rows + page.count; row++) {
        run_cache_refresh_row(core, row, request->arena);
        struct obstacle obstacle =
            flow_obstacle(core, g_hash_table_lookup(core->runs.by_id, row->id), request->arena);
        row->obstacle = obstacle.text;
        row->obstacle_cause = obstacle.cause;
    }
    request->answer = (struct msg){.type = MSG_RUNS, .runs = {{rows, page.count}, page.more}};
    return 0;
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

int on_history(struct core *core, struct request *request, UNUSED struct error *err)
{
    struct record_query query = {.run = request->msg->run,
                                 .after_seq = request->msg->history.after};
    struct page page = {request->arena, arena_new(request->arena, struct bytes, PAGE_ITEMS_MAX)};
    core->effects.read_records(core->effects.context, &query, add_event, &page);
    request->answer =
        (struct msg){.type = MSG_EVENTS, .events = {{page.items, page.count}, page.more}};
    return 0;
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

int on_approvals(struct core *core, struct request *request, UNUSED struct error *err)
{
    struct arena *arena = request->arena;
    const struct msg_approvals *asked = &request->msg->approvals;
    const char *kind = asked->all ? FACT_REQUEST : FACT_PENDING;
    struct fact_query query = {
        arena_printf(arena, "%s%s", kind, asked->prefix ? asked->prefix : ""),
        asked->after ? arena_printf(arena, "%s%s/", kind, asked->after) : NULL};
    struct page page = {arena, arena_new(arena, struct approval_row, PAGE_ITEMS_MAX)};
    core->effects.read_facts(core->effects.context, &query, add_approval, &page);
    request->answer =
        (struct msg){.type = MSG_PENDING, .pending = {{page.items, page.count}, page.more}};
    return 0;
}

int on_status(struct core *core, struct request *request, struct error *err)
{
    request->answer = (struct msg){.type = MSG_STATE, .state.seq = core->seq};
    request->answer.state.role = request->role;
    request->answer.state.providers = health_describe(core, request->arena);
    scheduler_describe(core, &request->answer.state, request->arena);
    return core->effects.describe_host(core->effects.context, &request->answer.state,
                                       request->arena, err);
}

int on_ping(UNUSED struct core *core, struct request *request, UNUSED struct error *err)
{
    request->answer.type = MSG_OK;
    return 0;
}

int on_key_list(struct core *core, struct request *request, UNUSED struct error *err)
{
    request->answer = (struct msg){
        .type = MSG_KEYS, .keys = core->effects.list_keys(core->effects.context, request->arena)};
    return 0;
}

int on_key_change(struct core *core, struct request *request, struct error *err)
{
    struct cause cause = {request->msg->type == MSG_KEY_REVOKE ? CAUSE_UNKNOWN_KEY : CAUSE_NONE};
    return refuse_for(request, REFUSAL_OTHER, cause,
                      core->effects.change_key(core->effects.context, request->msg, err));
}
