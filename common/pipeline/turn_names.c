#include "common/pipeline/turn_names.h"

#include <inttypes.h>
#include <string.h>

/* What is known of one activation, or of the part of a key that ends in "@ID". */
struct scope {
    const char *name;
    int64_t children;
    struct named_turn *latest;
};

struct turn_names {
    struct arena *arena;
    GHashTable *scopes; /* by key */
    GHashTable *turns;  /* by id */
};

struct turn_names *turn_names_create(void)
{
    struct turn_names *names = g_new(struct turn_names, 1);
    *names = (struct turn_names){arena_create(), g_hash_table_new(g_str_hash, g_str_equal),
                                 g_hash_table_new(g_int64_hash, g_int64_equal)};
    return names;
}

void turn_names_destroy(struct turn_names *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->scopes);
    g_hash_table_unref(names->turns);
    arena_destroy(names->arena);
    g_free(names);
}

/* In a name, each "@ID" of the key has the child's place among its siblings instead. */
static struct scope *scope_of(struct turn_names *names, const char *text, size_t length)
{
    g_autofree char *key = g_strndup(text, length);
    struct scope *scope = g_hash_table_lookup(names->scopes, key);
    if (scope)
        return scope;
    scope = arena_new(names->arena, struct scope, 1);
    scope->name = arena_text(names->arena, key);
    g_hash_table_insert(names->scopes, (char *)scope->name, scope);
    const char *mark = strrchr(key, '@');
    if (!mark)
        return scope;
    const char *rest = mark + 1 + strspn(mark + 1, G_CSET_DIGITS);
    struct scope *outer = scope_of(names, key, (size_t)((*rest ? rest : mark) - key));
    scope->name = *rest ? arena_printf(names->arena, "%s%s", outer->name, rest)
                        : arena_printf(names->arena, "%s@%" PRId64, outer->name, ++outer->children);
    return scope;
}

static struct named_turn *begin_turn(struct turn_names *names, struct scope *scope, int64_t id,
                                     int64_t after)
{
    if (!scope->latest || scope->latest->after != after) {
        struct named_turn *turn = arena_new(names->arena, struct named_turn, 1);
        int64_t number = scope->latest ? scope->latest->number + 1 : 1;
        *turn = (struct named_turn){arena_printf(names->arena, "%s:%" PRId64, scope->name, number),
                                    .previous = scope->latest, .number = number, .after = after};
        scope->latest = turn;
    }
    g_hash_table_insert(names->turns, arena_bytes(names->arena, &id, sizeof id), scope->latest);
    return scope->latest;
}

const struct named_turn *turn_names_feed(struct turn_names *names, const struct record *record)
{
    const char *key = record->activation;
    struct scope *scope = key ? scope_of(names, key, strlen(key)) : NULL;
    if (scope && record->type == RECORD_TURN_STARTED)
        return begin_turn(names, scope, record->run_seq, record->turn_started.after);
    if (scope && record->type == RECORD_TURN_KEPT)
        return begin_turn(names, scope, record->run_seq, record->turn_kept.after);
    struct named_turn *turn = g_hash_table_lookup(names->turns, &record->turn);
    if (turn && record->type == RECORD_MODEL_CALL)
        turn->calls += call_is_replayed(&record->model_call);
    return turn;
}

const struct named_turn *turn_names_find(const struct turn_names *names, int64_t id)
{
    return g_hash_table_lookup(names->turns, &id);
}

bool call_is_replayed(const struct record_model_call *call)
{
    return call->reply || call->too_long;
}
