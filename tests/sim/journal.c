#include "tests/sim/journal.h"

#include <string.h>

#include "common/base/each.h"

struct stored {
    const char *run;
    struct bytes record;
};

/* What one key of a tree held before this transaction wrote it. */
struct undo {
    GTree *tree;
    const char *key;
    void *value;
};

struct journal {
    struct arena *arena;
    GArray *records;
    size_t committed;
    GTree *runs;  /* struct run_entry, by its seq as text */
    GTree *facts; /* struct bytes */
    GArray *undos;
    GTree *blobs; /* struct blob_state by "HASH" and "HASH/run/N", struct bytes by "HASH/OFFSET" */
};

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

struct journal *journal_create(void)
{
    struct journal journal = {arena_create(),
                              g_array_new(FALSE, FALSE, sizeof(struct stored)),
                              0,
                              g_tree_new(by_text),
                              g_tree_new(by_text),
                              g_array_new(FALSE, FALSE, sizeof(struct undo)),
                              g_tree_new(by_text)};
    return g_memdup2(&journal, sizeof journal);
}

void journal_destroy(struct journal *journal)
{
    g_array_unref(journal->records);
    g_array_unref(journal->undos);
    g_tree_unref(journal->runs);
    g_tree_unref(journal->facts);
    g_tree_unref(journal->blobs);
    arena_destroy(journal->arena);
    g_free(journal);
}

static struct bytes keep(struct journal *journal, struct bytes bytes)
{
    return (struct bytes){arena_bytes(journal->arena, bytes.data, bytes.size), bytes.size};
}

void journal_append(struct journal *journal, const char *run, struct bytes record)
{
    struct stored stored = {arena_text(journal->arena, run), keep(journal, record)};
    g_array_append_val(journal->records, stored);
}

static void set(GTree *tree, const char *key, void *value)
{
    if (value)
        g_tree_insert(tree, (char *)key, value);
    else
        g_tree_remove(tree, key);
}

static void write_key(struct journal *journal, GTree *tree, const char *key, void *value)
{
    struct undo undo = {tree, key, g_tree_lookup(tree, key)};
    g_array_append_val(journal->undos, undo);
    set(tree, key, value);
}

void journal_index(struct journal *journal, const struct run_entry *entry)
{
    struct run_entry *kept = arena_new(journal->arena, struct run_entry, 1);
    *kept = (struct run_entry){*COPY(journal->arena, run_row, &entry->row), .scope = entry->scope};
    write_key(journal, journal->runs,
              arena_printf(journal->arena, "%09" G_GINT64_FORMAT, entry->row.seq), kept);
}

void journal_put(struct journal *journal, const char *name, struct bytes fact)
{
    struct bytes kept = keep(journal, fact);
    write_key(journal, journal->facts, arena_text(journal->arena, name),
              fact.size ? arena_bytes(journal->arena, &kept, sizeof kept) : NULL);
}

static const char *blob_key(struct journal *journal, const char *hash, const char *kind,
                            int64_t number)
{
    return arena_printf(journal->arena, "%s/%s%" G_GINT64_FORMAT, hash, kind, number);
}

void journal_put_blob(struct journal *journal, const struct blob *blob, int64_t stored,
                      UNUSED int64_t until_ms)
{
    struct blob_state state = {true, blob->size, stored};
    write_key(journal, journal->blobs, arena_text(journal->arena, blob->hash),
              arena_bytes(journal->arena, &state, sizeof state));
}

void journal_put_chunk(struct journal *journal, const char *hash, int64_t offset,
                       struct bytes chunk)
{
    struct bytes kept = keep(journal, chunk);
    write_key(journal, journal->blobs, blob_key(journal, hash, "", offset),
              arena_bytes(journal->arena, &kept, sizeof kept));
}

void journal_use_blob(struct journal *journal, const char *hash, int64_t run_number)
{
    write_key(journal, journal->blobs, blob_key(journal, hash, "run/", run_number),
              g_tree_lookup(journal->blobs, hash));
}

void journal_read_blob(struct journal *journal, const char *hash, int64_t run_number,
                       struct blob_state *state)
{
    const struct blob_state *found = g_tree_lookup(journal->blobs, hash);
    if (!found)
        return;
    *state = *found;
    state->is_used = g_tree_lookup(journal->blobs, blob_key(journal, hash, "run/", run_number));
}

void journal_read_chunk(struct journal *journal, const char *hash, int64_t offset,
                        bytes_visitor *visit, void *visitor_context)
{
    const struct bytes *chunk = g_tree_lookup(journal->blobs, blob_key(journal, hash, "", offset));
    if (chunk)
        visit(visitor_context, *chunk);
}

void journal_commit(struct journal *journal, bytes_visitor *visit, void *context)
{
    g_array_set_size(journal->undos, 0);
    while (journal->committed < journal->records->len)
        visit(context, g_array_index(journal->records, struct stored, journal->committed++).record);
}

void journal_roll_back(struct journal *journal)
{
    for (guint i = journal->undos->len; i-- > 0;) {
        const struct undo *undo = &g_array_index(journal->undos, struct undo, i);
        set(undo->tree, undo->key, undo->value);
    }
    g_array_set_size(journal->undos, 0);
    g_array_set_size(journal->records, (guint)journal->committed);
}

int64_t journal_last_seq(const struct journal *journal)
{
    return journal->records->len;
}

void journal_read_records(const struct journal *journal, const struct record_query *query,
                          bytes_visitor *visit, void *context)
{
    const char *run = query->run;
    for (guint i = (guint)query->after_seq; i < journal->records->len; i++) {
        const struct stored *stored = &g_array_index(journal->records, struct stored, i);
        if ((!run || g_str_equal(stored->run, run)) && !visit(context, stored->record))
            return;
    }
}

static bool is_selected(const struct run_entry *entry, const struct run_query *query)
{
    if (query->selection == SELECT_WAKING)
        return entry->row.wakes != 0;
    if (query->selection == SELECT_WORKER)
        return entry->row.worker &&
               (!query->worker || g_str_equal(entry->row.worker, query->worker));
    return entry->scope <= query->scope;
}

static int by_waking(const void *a, const void *b)
{
    int64_t difference =
        (*(struct run_row *const *)a)->wakes - (*(struct run_row *const *)b)->wakes;
    return (difference > 0) - (difference < 0);
}

void journal_read_runs(const struct journal *journal, const struct run_query *query,
                       row_visitor *visit, void *context)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (GTreeNode *at = g_tree_node_last(journal->runs); at; at = g_tree_node_previous(at))
        if (is_selected(g_tree_node_value(at), query))
            g_ptr_array_add(rows, &((struct run_entry *)g_tree_node_value(at))->row);
    if (query->selection == SELECT_WAKING)
        g_ptr_array_sort(rows, by_waking);
    EACH_IN (const struct run_row, row, rows)
        if (!visit(context, row))
            return;
}

void journal_read_facts(const struct journal *journal, const struct fact_query *query,
                        bytes_visitor *visit, void *context)
{
    for (GTreeNode *at = g_tree_lower_bound(journal->facts, query->prefix);
         at && g_str_has_prefix(g_tree_node_key(at), query->prefix); at = g_tree_node_next(at))
        if (g_strcmp0(g_tree_node_key(at), query->after) > 0 &&
            !visit(context, *(struct bytes *)g_tree_node_value(at)))
            return;
}
