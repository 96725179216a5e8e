#include "actors/cli/batch_listing.h"

#include "actors/cli/batch_tally.h"
#include "actors/client/paging.h"
#include "common/base/each.h"

int batch_listing_rows(struct client *client, const char *name, GArray *rows, struct arena *arena,
                       struct error *err)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    struct msg request = {.type = MSG_LIST, .list.all = true};
    for (bool more = true; more;) {
        g_autoptr(Arena) page = arena_create();
        struct msg answer;
        if (client_ask(client, request, &answer, page, err) < 0)
            return -1;
        EACH (row, answer.runs.runs) {
            if (!row->batch || !row->key || (name && !g_str_equal(row->batch, name)) ||
                g_hash_table_contains(keys, row->key))
                continue;
            const struct run_row *kept = COPY(arena, run_row, row);
            g_hash_table_add(keys, (char *)kept->key);
            g_array_append_vals(rows, kept, 1);
        }
        more = paging_advance(&request, &answer);
    }
    return 0;
}

/* Two pipelines may each have a batch of one name. */
static char *group_of(const struct run_row *row)
{
    return g_strconcat(row->name, "\n", row->batch, NULL);
}

GHashTable *batch_listing_summarise(const GArray *rows, struct arena *arena)
{
    GHashTable *summaries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) counts = json_object();
    for (guint i = rows->len; i-- > 0;) {
        const struct run_row *row = &g_array_index(rows, struct run_row, i);
        g_autofree char *group = group_of(row);
        struct batch_summary *summary = g_hash_table_lookup(summaries, group);
        if (!summary) {
            summary = arena_new(arena, struct batch_summary, 1);
            *summary = (struct batch_summary){.started = row->started, .cost_usd.known = true};
            g_hash_table_insert(summaries, g_strdup(group), summary);
            json_object_set_new(counts, group, json_object());
        }
        summary->rows++;
        summary->turns += row->turns;
        summary->cost_usd.value += row->cost_usd.value;
        summary->cost_usd.known &= row->cost_usd.known;
        counts_add(json_object_get(counts, group),
                   describe_status(row->status, row->reason, arena));
    }
    const char *group;
    json_t *outcomes;
    json_object_foreach (counts, group, outcomes)
        ((struct batch_summary *)g_hash_table_lookup(summaries, group))->outcomes =
            counts_describe(outcomes, arena);
    return summaries;
}

const struct batch_summary *batch_listing_take(GHashTable *summaries, const struct run_row *row)
{
    g_autofree char *group = group_of(row);
    const struct batch_summary *summary = g_hash_table_lookup(summaries, group);
    g_hash_table_remove(summaries, group);
    return summary;
}
