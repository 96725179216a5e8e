#include "broker/core/ledger/spend.h"

#include <inttypes.h>
#include <string.h>

#include "broker/core/ledger/ledger_state.h"
#include "common/base/each.h"
#include "common/base/money.h"
#include "common/base/sha256.h"

#define HOUR_MS ((int64_t)3600 * 1000)
#define PAGE_ROWS_MAX 1024

struct sum {
    struct spend_row row;
    bool changed;
    char name[];
};

/* Facts are read in the order of their names, which is then the order of time. A pipeline's name
 * is hashed, since it may have a slash. */
static char *key_of(int64_t time_ms, const char *pipeline)
{
    struct sha256_text digest = pipeline ? sha256_of_text(pipeline) : (struct sha256_text){""};
    return g_strdup_printf("%010" PRId64 "-%.32s", time_ms / HOUR_MS, digest.text);
}

static int64_t oldest_kept_ms(const struct core *core)
{
    return core->now.wall_ms - HOUR_MS * 24 * SPEND_DAYS_MAX;
}

/* For a change. With `may_be_stored`, a sum that is not in memory is looked for in the journal. */
static struct spend_row *open_sum(struct core *core, int64_t time_ms, const char *pipeline,
                                  bool may_be_stored)
{
    g_autofree char *key = key_of(time_ms, pipeline);
    struct sum *sum = g_hash_table_lookup(core->ledger->spend, key);
    if (!sum) {
        g_autoptr(Arena) arena = arena_create();
        size_t size = strlen(pipeline) + 1;
        sum = g_malloc0(sizeof *sum + size);
        if (may_be_stored)
            core_get_fact(core, FACT_SPEND, key, spend_row_shape(), &sum->row, arena);
        sum->row.start = time_ms / HOUR_MS * HOUR_MS;
        sum->row.name = memcpy(sum->name, pipeline, size);
        g_hash_table_insert(core->ledger->spend, g_steal_pointer(&key), sum);
    }
    sum->changed = true;
    return &sum->row;
}

/* The result stays within what the protocol can carry. */
static void add(int64_t *total, int64_t change)
{
    *total = CLAMP(*total + CLAMP(change, -SHAPE_INT_MAX, SHAPE_INT_MAX), 0, SHAPE_INT_MAX);
}

void spend_count_run(struct core *core, const struct run *run)
{
    open_sum(core, run->started_ms, run->submission->name, true)->runs++;
}

void spend_charge(struct core *core, const struct call *call, const struct tally *before)
{
    const struct run *run = call->lease->turn->activation->run;
    const struct tally *after = &run->account.tally;
    /* Late usage corrects the hour that had the unconfirmed charge. */
    int64_t time_ms = call->presumed_seq ? call->presumed_ms : core->now.wall_ms;
    struct spend_row *row = open_sum(core, time_ms, run->submission->name, true);
    add(&row->cost_nanousd, after->cost_nanousd - before->cost_nanousd);
    add(&row->unconfirmed_nanousd, after->unconfirmed_nanousd - before->unconfirmed_nanousd);
    add(&row->unpriced_runs, (after->unknown_costs > 0) - (before->unknown_costs > 0));
}

static bool count_earlier_run(void *core, const struct run_row *run)
{
    if (run->started < oldest_kept_ms(core))
        return false;
    struct spend_row *row = open_sum(core, run->started, run->name, false);
    row->runs++;
    row->unpriced_runs += !run->cost_usd.known;
    add(&row->cost_nanousd, money_from_usd_capped(run->cost_usd.value));
    add(&row->unconfirmed_nanousd, money_from_usd_capped(run->unconfirmed_usd.value));
    return true;
}

static bool note_any(void *found, UNUSED struct bytes packed)
{
    *(bool *)found = true;
    return false;
}

void spend_count_earlier_runs(struct core *core)
{
    const struct effects *effects = &core->effects;
    bool has_sums = false;
    effects->read_facts(effects->context, &(struct fact_query){FACT_SPEND}, note_any, &has_sums);
    if (!has_sums)
        effects->read_runs(effects->context, &(struct run_query){.scope = RUNS_ALL},
                           count_earlier_run, core);
    spend_flush(core);
}

struct page {
    struct arena *arena;
    int64_t before_ms;
    struct spend_row *rows;
    size_t count;
};

static bool collect(void *context, struct bytes packed)
{
    struct page *page = context;
    struct spend_row *row = &page->rows[page->count];
    struct error unused;
    if (shape_unpack(packed, spend_row_shape(), row, page->arena, &unused) < 0)
        return true;
    return row->start < page->before_ms && ++page->count < PAGE_ROWS_MAX;
}

static struct msg_spend read_page(struct core *core, const char *after, int64_t before_ms,
                                  struct arena *arena)
{
    struct page page = {arena, before_ms, arena_new(arena, struct spend_row, PAGE_ROWS_MAX)};
    core->effects.read_facts(core->effects.context, &(struct fact_query){FACT_SPEND, after},
                             collect, &page);
    return (struct msg_spend){{page.rows, page.count}, page.count == PAGE_ROWS_MAX};
}

struct msg_spend spend_read(struct core *core, const struct msg_spend_show *from,
                            struct arena *arena)
{
    g_autofree char *key = key_of(from->since, from->after);
    return read_page(core, arena_printf(arena, FACT_SPEND "%s/", key), INT64_MAX, arena);
}

bool spend_delete_expired(struct core *core)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg_spend expired = read_page(core, NULL, oldest_kept_ms(core) - HOUR_MS, arena);
    EACH (row, expired.rows) {
        g_autofree char *key = key_of(row->start, row->name);
        core_put_fact(core, FACT_SPEND, key, NULL, NULL, NULL);
    }
    return expired.more;
}

static void store_if_changed(void *key, void *value, void *core)
{
    struct sum *sum = value;
    if (sum->changed)
        core_put_fact(core, FACT_SPEND, key, NULL, spend_row_shape(), &sum->row);
    sum->changed = false;
}

void spend_flush(struct core *core)
{
    g_hash_table_foreach(core->ledger->spend, store_if_changed, core);
}

void spend_forget_unused(struct core *core)
{
    spend_flush(core);
    g_hash_table_remove_all(core->ledger->spend);
}
