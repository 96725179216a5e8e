#include "actors/runtime/child/secrets.h"

#include <string.h>

#include "actors/runtime/child/shared_keys.h"

struct secret {
    char *name, *value;
    size_t size;
};

struct secrets {
    size_t count;
    struct secret *items;
    int64_t shared_version; /* of the shared keys when they were last copied */
};

static void add(struct secrets *secrets, const char *name, const char *value)
{
    size_t size = strlen(value);
    bool is_known = false;
    for (size_t i = 0; i < secrets->count; i++)
        is_known |= g_str_equal(secrets->items[i].value, value);
    if (size < SECRET_BYTES_MIN || is_known)
        return;
    secrets->items = g_renew(struct secret, secrets->items, secrets->count + 1);
    secrets->items[secrets->count++] = (struct secret){g_strdup(name), g_strdup(value), size};
}

/* Any of the worker's actors can fetch a key at any time, so this comes before each use. */
static void add_shared_keys(const struct secrets *known)
{
    struct secrets *secrets = (struct secrets *)known;
    int64_t version = shared_keys_version();
    if (!secrets || secrets->shared_version == version)
        return;
    secrets->shared_version = version;
    g_auto(GStrv) values = shared_keys_values();
    for (char **value = values; *value; value++)
        add(secrets, "api_key_command", *value);
}

struct secrets *secrets_create(struct texts variable_names)
{
    struct secrets *secrets = g_new0(struct secrets, 1);
    EACH (name, variable_names) {
        g_autofree char *value = g_strdup(g_getenv(*name));
        if (value)
            add(secrets, *name, g_strstrip(value));
    }
    return secrets;
}

void secrets_destroy(struct secrets *secrets)
{
    for (size_t i = 0; secrets && i < secrets->count; i++) {
        g_free(secrets->items[i].name);
        g_free(secrets->items[i].value);
    }
    if (secrets)
        g_free(secrets->items);
    g_free(secrets);
}

size_t secrets_longest_bytes(const struct secrets *secrets)
{
    add_shared_keys(secrets);
    size_t longest = 0;
    for (size_t i = 0; secrets && i < secrets->count; i++)
        longest = MAX(longest, secrets->items[i].size);
    return longest;
}

/* whole.size if there is none. */
static size_t find(const struct secret *secret, struct bytes whole, size_t from)
{
    const char *bytes = whole.data;
    const char *found = memmem(bytes + from, whole.size - from, secret->value, secret->size);
    return found ? (size_t)(found - bytes) : whole.size;
}

/* Of two that start together, the longer. */
static size_t earliest(const struct secrets *secrets, const size_t *starts)
{
    size_t best = 0;
    for (size_t i = 1; i < secrets->count; i++)
        if (starts[i] < starts[best] ||
            (starts[i] == starts[best] && secrets->items[i].size > secrets->items[best].size))
            best = i;
    return best;
}

/* Secrets are replaced in one pass. One after another, two that overlap would leave a piece of
 * one. */
void secrets_redact_part(const struct secrets *secrets, struct bytes whole, size_t from, size_t to,
                         GString *out)
{
    add_shared_keys(secrets);
    const char *bytes = whole.data;
    size_t count = secrets && from < to ? secrets->count : 0;
    g_autofree size_t *starts = g_new0(size_t, count);
    for (size_t i = 0; i < count; i++)
        starts[i] = find(&secrets->items[i], whole, from - MIN(from, secrets->items[i].size - 1));

    size_t done = from;
    while (count > 0) {
        size_t next = earliest(secrets, starts);
        const struct secret *secret = &secrets->items[next];
        size_t start = MAX(starts[next], from);
        if (start >= to)
            break;
        if (start >= done) {
            g_string_append_len(out, bytes + done, (gssize)(start - done));
            g_string_append_printf(out, "[redacted %s]", secret->name);
        }
        done = MAX(done, starts[next] + secret->size);
        starts[next] = find(secret, whole, starts[next] + 1);
    }
    if (done < to)
        g_string_append_len(out, bytes + done, (gssize)(to - done));
}

char *secrets_redact(const struct secrets *secrets, const char *text)
{
    size_t size = strlen(text);
    GString *out = g_string_sized_new(size);
    secrets_redact_part(secrets, (struct bytes){text, size}, 0, size, out);
    return g_string_free(out, FALSE);
}

size_t secrets_settled_bytes(const struct secrets *secrets, const char *text, size_t size)
{
    add_shared_keys(secrets);
    size_t settled = size;
    for (size_t i = 0; secrets && i < secrets->count; i++) {
        const struct secret *secret = &secrets->items[i];
        for (size_t at = size - MIN(size, secret->size); at < settled; at++)
            if (memcmp(text + at, secret->value, size - at) == 0)
                settled = at;
    }
    return settled;
}
