/* A row of the journal. Any bytes can be read as one without harm, and any bytes that are stored
 * as a record come back the same. */
#include "broker/store/record_row.h"
#include "common/protocol/blob.h"
#include "tests/fuzz/fuzz.h"

#define COPIES 3

struct trial {
    struct arena *arena;
    GHashTable *blobs; /* struct bytes, by hash */
    struct bytes input;
    int visits;
};

static const char *put(void *context, struct bytes content, UNUSED int64_t run_number)
{
    struct trial *trial = context;
    const char *hash = blob_of(content, trial->arena).hash;
    g_hash_table_insert(trial->blobs, (char *)hash,
                        arena_bytes(trial->arena, &content, sizeof content));
    return hash;
}

static struct bytes get(void *context, const struct blob *blob)
{
    const struct bytes *found = g_hash_table_lookup(((struct trial *)context)->blobs, blob->hash);
    return found ? *found : (struct bytes){0};
}

static bool read_all_of(UNUSED void *context, struct bytes record)
{
    g_free(g_memdup2(record.data, record.size));
    return true;
}

static bool compare(void *context, struct bytes record)
{
    struct trial *trial = context;
    REQUIRE(record.size == trial->input.size);
    REQUIRE(memcmp(record.data, trial->input.data, record.size) == 0);
    trial->visits++;
    return true;
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    if (!input.size)
        return;
    g_autoptr(GHashTable) stored = g_hash_table_new(g_str_hash, g_str_equal);
    struct trial trial = {arena, stored, input};
    struct row_blobs blobs = {put, get, &trial};
    record_row_read(input, 0, &blobs, read_all_of, NULL);

    struct record_row row;
    record_row_init(&row);
    int added = 0;
    while (added < COPIES && record_row_add(&row, added + 1, 1, input, &blobs))
        added++;
    record_row_read(bytes_of(row.body), 0, &blobs, compare, &trial);
    REQUIRE(added > 0 && trial.visits == added);
    ((uint8_t *)row.body->str)[fuzz_hash(input) % row.body->len] ^= *(const uint8_t *)input.data;
    record_row_read(bytes_of(row.body), 0, &blobs, read_all_of, NULL);
    record_row_clear(&row);
}
