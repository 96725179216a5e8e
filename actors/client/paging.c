#include "actors/client/paging.h"

#include "common/base/each.h"

#define LAST(list) ((list).items[(list).count - 1])

static void advance_show(struct msg_show *show, const struct result *page)
{
    /* Only the first page waits for the run. */
    show->wait = false;
    show->outputs += (int64_t)page->outputs.count;
    show->conversation += (int64_t)page->conversation.count;
    show->turns += (int64_t)page->turns.count;
    show->pending += (int64_t)page->pending.count;
}

bool paging_advance(struct msg *request, const struct msg *page)
{
    if (page->type == MSG_RESULT && page->result.more)
        advance_show(&request->show, page->result.result);
    else if (page->type == MSG_RUNS && page->runs.more && page->runs.runs.count)
        request->list.before = LAST(page->runs.runs).seq;
    else if (page->type == MSG_PENDING && page->pending.more && page->pending.requests.count)
        request->approvals.after = LAST(page->pending.requests).id;
    else if (page->type == MSG_BUDGETS && page->budgets.more && page->budgets.budgets.count)
        request->budget_show.after = LAST(page->budgets.budgets).name;
    else if (page->type == MSG_SPEND && page->spend.more && page->spend.rows.count)
        request->spend_show =
            (struct msg_spend_show){LAST(page->spend.rows).start, LAST(page->spend.rows).name};
    else if (page->type == MSG_CALL_INPUTS && page->call_inputs.more)
        request->show_call.from += (int64_t)page->call_inputs.entries.count;
    else
        return false;
    return true;
}

static void *append(GArray **joined, const void *items, size_t item_size, size_t *count)
{
    if (!*joined)
        *joined = g_array_new(FALSE, FALSE, (guint)item_size);
    *count = g_array_append_vals(*joined, items, (guint)*count)->len;
    return (*joined)->data;
}

#define JOIN(index, list)                                                                          \
    ((list).items = append(&pages->lists[index], (list).items, sizeof *(list).items, &(list).count))

void pages_join(struct pages *pages, struct msg *page)
{
    struct part parts[MSG_PART_COUNT];
    msg_parts(page, parts);
    for (size_t i = 0; i < MSG_PART_COUNT; i++)
        pages->bytes += shape_packed_size(parts[i].shape, parts[i].value);
    if (page->type == MSG_RESULT) {
        struct result *result = (struct result *)page->result.result;
        JOIN(0, result->outputs);
        JOIN(1, result->conversation);
        JOIN(2, result->turns);
        JOIN(3, result->pending);
    } else if (page->type == MSG_RUNS) {
        JOIN(0, page->runs.runs);
    } else if (page->type == MSG_PENDING) {
        JOIN(0, page->pending.requests);
    } else if (page->type == MSG_BUDGETS) {
        JOIN(0, page->budgets.budgets);
    } else if (page->type == MSG_SPEND) {
        JOIN(0, page->spend.rows);
    } else if (page->type == MSG_CALL_INPUTS) {
        JOIN(0, page->call_inputs.entries);
    }
}

void pages_finish(struct pages *pages, struct arena *arena)
{
    for (size_t i = 0; i < PAGED_LISTS_MAX; i++)
        if (pages->lists[i])
            arena_adopt(arena, g_array_free(pages->lists[i], FALSE));
    *pages = (struct pages){0};
}

bool paging_read_history(const struct msg *page, record_handler *handler, void *context,
                         struct error *problem)
{
    if (page->type == MSG_REFUSED)
        error_set(problem, "%s", page->refused.error);
    if (page->type != MSG_EVENTS)
        return false;
    g_autoptr(Arena) arena = arena_create();
    bool has_advanced = false;
    EACH (event, page->events.events) {
        struct record record;
        if (record_unpack(*event, &record, arena, problem) < 0)
            continue;
        handler(context, &record);
        has_advanced = true;
    }
    return has_advanced && page->events.more;
}
