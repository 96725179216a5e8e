#include "broker/server/keys.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/limits.h"

#define KEYS_MAX 10000

struct keys {
    struct store *store;
    struct arena *arena;
    GHashTable *by_public;
    GTree *by_name;
    struct identity_fact identity;
};

static void keep(struct keys *keys, const struct key_fact *fact)
{
    struct key *key = arena_new(keys->arena, struct key, 1);
    *key = (struct key){COPY(keys->arena, key_fact, fact), curve_key_tag(fact->public_key)};
    g_hash_table_insert(keys->by_public, (char *)key->fact->public_key, key);
    g_tree_insert(keys->by_name, (char *)key->fact->row->name, key);
}

static bool read_key(void *keys, struct bytes packed)
{
    g_autoptr(Arena) arena = arena_create();
    struct key_fact fact;
    struct error unused;
    if (shape_unpack(packed, key_fact_shape(), &fact, arena, &unused) == 0)
        keep(keys, &fact);
    return true;
}

static bool read_identity(void *context, struct bytes packed)
{
    struct keys *keys = context;
    struct error unused;
    shape_unpack(packed, identity_fact_shape(), &keys->identity, keys->arena, &unused);
    return false;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

struct keys *keys_load(struct store *store)
{
    struct keys *keys = g_new(struct keys, 1);
    *keys = (struct keys){store, arena_create(), g_hash_table_new(g_str_hash, g_str_equal),
                          g_tree_new(by_text)};
    store_read_facts(store, &(struct fact_query){FACT_KEY}, read_key, keys);
    store_read_facts(store, &(struct fact_query){FACT_IDENTITY}, read_identity, keys);
    return keys;
}

void keys_destroy(struct keys *keys)
{
    if (!keys)
        return;
    g_hash_table_unref(keys->by_public);
    g_tree_unref(keys->by_name);
    arena_destroy(keys->arena);
    g_free(keys);
}

/* A NULL value deletes it. */
static void write_fact(struct store *store, const char *kind, const char *name,
                       const struct shape *shape, const void *value)
{
    g_autofree char *full = g_strconcat(kind, name, NULL);
    g_autoptr(GString) packed = g_string_new(NULL);
    if (value)
        shape_pack(packed, &(struct part){shape, value}, 1);
    store_put(store, full, 0, bytes_of(packed));
}

struct curve_keys keys_identity(struct keys *keys)
{
    if (!keys->identity.secret_key) {
        struct curve_keys made = curve_make_keys();
        keys->identity = *COPY(keys->arena, identity_fact,
                               (&(struct identity_fact){made.public.text, made.secret.text}));
        write_fact(keys->store, FACT_IDENTITY, "", identity_fact_shape(), &keys->identity);
    }
    struct curve_keys identity = {0};
    g_strlcpy(identity.public.text, keys->identity.public_key, sizeof identity.public.text);
    g_strlcpy(identity.secret.text, keys->identity.secret_key, sizeof identity.secret.text);
    return identity;
}

const struct key *keys_by_public(const struct keys *keys, const char *public_key)
{
    return public_key ? g_hash_table_lookup(keys->by_public, public_key) : NULL;
}

const struct key *keys_by_name(const struct keys *keys, const char *name)
{
    return g_tree_lookup(keys->by_name, name);
}

int keys_add(struct keys *keys, const struct msg_key_add *request, struct error *err)
{
    const struct key *named = keys_by_name(keys, request->name);
    const struct key *same = keys_by_public(keys, request->public_key);
    if (request->role == PEER_CALLER)
        return error_set(err, "caller is a role of the gateway's tokens, and no key can have it");
    if (named && named == same)
        return 0;
    if (strlen(request->name) > NAME_BYTES_MAX ||
        !g_regex_match_simple("^\\w[\\w\\pM.-]*\\z", request->name, 0, 0))
        return error_set(err, "a key's name is up to %d bytes of letters, digits and _ . -",
                         NAME_BYTES_MAX);
    if (named)
        return error_set(err, "there is already a key called %s; revoke it, or choose another name",
                         request->name);
    if (same || !curve_key_is_valid(request->public_key))
        return error_set(err, "that is not a new CURVE public key");
    if (g_hash_table_size(keys->by_public) >= KEYS_MAX)
        return error_set(err, "there are %d keys, which is the most", KEYS_MAX);
    struct key_fact fact = {&(struct key_row){request->name, request->role, clock_wall_ms()},
                            request->public_key};
    write_fact(keys->store, FACT_KEY, request->name, key_fact_shape(), &fact);
    keep(keys, &fact);
    return 0;
}

int keys_revoke(struct keys *keys, const char *name, struct error *err)
{
    const struct key *key = keys_by_name(keys, name);
    if (!key)
        return error_set(err, "there is no key called %s", name);
    write_fact(keys->store, FACT_KEY, name, NULL, NULL);
    g_hash_table_remove(keys->by_public, key->fact->public_key);
    g_tree_remove(keys->by_name, name);
    return 0;
}

struct msg_keys keys_list(struct keys *keys, struct arena *arena)
{
    struct key_row *rows = arena_new(arena, struct key_row, g_hash_table_size(keys->by_public));
    size_t count = 0;
    for (GTreeNode *at = g_tree_node_first(keys->by_name); at; at = g_tree_node_next(at))
        rows[count++] = *((const struct key *)g_tree_node_value(at))->fact->row;
    return (struct msg_keys){{rows, count}, arena_text(arena, keys_identity(keys).public.text)};
}

void keys_inherit(struct store *store, const char *location)
{
    struct keys *ours = keys_load(store);
    struct error unused;
    struct store *source = ours->identity.secret_key || !g_file_test(location, G_FILE_TEST_EXISTS)
                               ? NULL
                               : store_open(location, &(enum store_fault){0}, &unused);
    struct keys *theirs = source ? keys_load(source) : NULL;
    if (theirs && theirs->identity.secret_key) {
        write_fact(store, FACT_IDENTITY, "", identity_fact_shape(), &theirs->identity);
        for (GTreeNode *at = g_tree_node_first(theirs->by_name); at; at = g_tree_node_next(at))
            write_fact(store, FACT_KEY, g_tree_node_key(at), key_fact_shape(),
                       ((const struct key *)g_tree_node_value(at))->fact);
    }
    keys_destroy(theirs);
    keys_destroy(ours);
    store_close(source);
}
