#include "broker/core/handlers/receipts.h"

#include <stdlib.h>

#define RECEIPT_LIFETIME_MS ((int64_t)30 * 86400000)
/* One new receipt in 16 deletes the old ones that it finds before it has seen this many recent
 * ones. So old ones go faster than new ones come, once they are half of all. */
#define SWEEP_RECENT 16
#define SWEEP_EXPIRED_MAX 100

struct receipt receipt_for(struct core *core, const char *peer, const struct msg *request)
{
    struct receipt receipt = {0};
    if (!request->id)
        return receipt;
    receipt.digest = pipeline_cache_digest(core->runs.pipelines, request, peer);
    char *end = g_stpcpy(receipt.name, peer_id(peer).text);
    end = g_stpcpy(end, id_from_bits((uint64_t)request->id).text);
    g_stpcpy(end, receipt.digest.text);
    return receipt;
}

/* The slash ends the name, as in every fact's. */
static char *fact_name(const struct receipt *receipt)
{
    return g_strconcat(FACT_RECEIPT, receipt->name, "/", NULL);
}

struct lookup {
    struct msg *answer;
    struct arena *arena;
    bool found;
};

static bool read_answer(void *context, struct bytes packed)
{
    struct lookup *lookup = context;
    struct error err;
    /* The request has been handled, even if its answer can no longer be read. */
    if (msg_unpack(packed, lookup->answer, lookup->arena, &err) < 0)
        *lookup->answer =
            (struct msg){.type = MSG_REFUSED, .refused = {arena_text(lookup->arena, err.text)}};
    lookup->found = true;
    return false;
}

bool receipt_find(struct core *core, const struct receipt *receipt, struct msg *answer,
                  struct arena *arena)
{
    g_autofree char *name = fact_name(receipt);
    struct lookup lookup = {answer, arena, false};
    if (*receipt->name)
        core->effects.read_facts(core->effects.context, &(struct fact_query){name}, read_answer,
                                 &lookup);
    return lookup.found;
}

struct sweep {
    struct arena *arena;
    int64_t before_ms;
    size_t recent_count, expired_count;
    const char *expired[SWEEP_EXPIRED_MAX];
};

static bool collect_expired(void *context, struct bytes packed)
{
    struct sweep *sweep = context;
    struct receipt_fact fact;
    struct error unused;
    if (shape_unpack(packed, receipt_fact_shape(), &fact, sweep->arena, &unused) == 0 &&
        fact.time < sweep->before_ms)
        sweep->expired[sweep->expired_count++] = fact.name;
    else
        sweep->recent_count++;
    return sweep->recent_count < SWEEP_RECENT && sweep->expired_count < SWEEP_EXPIRED_MAX;
}

/* Names start with random ids, so any part of a digest gives a random place to start from. That
 * needs no cursor, which a broker that lives for a second could not keep. */
static void delete_some_expired(struct core *core, const char *start)
{
    g_autoptr(Arena) arena = arena_create();
    struct sweep sweep = {arena, core->now.wall_ms - RECEIPT_LIFETIME_MS};
    struct fact_query query = {FACT_RECEIPT, arena_printf(arena, FACT_RECEIPT "%s", start)};
    core->effects.read_facts(core->effects.context, &query, collect_expired, &sweep);
    for (size_t i = 0; i < sweep.expired_count; i++)
        core_put_fact(core, FACT_RECEIPT, sweep.expired[i], NULL, NULL, NULL);
}

void receipt_store(struct core *core, const struct receipt *receipt, const struct msg *answer)
{
    const char *name = receipt->name;
    if (!*name)
        return;
    if (*receipt->digest.text == '0')
        delete_some_expired(core, receipt->digest.text + 1);
    struct receipt_fact fact = {name, core->now.wall_ms};
    struct part parts[MSG_PART_COUNT + 1] = {[MSG_PART_COUNT] = {receipt_fact_shape(), &fact}};
    msg_parts(answer, parts);
    g_autoptr(GString) packed = g_string_new(NULL);
    shape_pack(packed, parts, G_N_ELEMENTS(parts));
    g_autofree char *full = fact_name(receipt);
    core->effects.put(core->effects.context, full, 0, bytes_of(packed));
}

int64_t receipt_origin(const struct receipt *receipt)
{
    uint64_t bits = g_ascii_strtoull(peer_id(receipt->digest.text).text, NULL, 16);
    return (int64_t)(bits % SHAPE_INT_MAX);
}
