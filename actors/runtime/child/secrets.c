#include "actors/runtime/child/secrets.h"

#include <string.h>

struct secret {
    char *name, *value;
    size_t size;
};

struct secrets {
    size_t count;
    struct secret items[];
};

struct secrets *secrets_create(struct texts variable_names)
{
    struct secrets *secrets =
        g_malloc0(sizeof *secrets + variable_names.count * sizeof secrets->items[0]);
    EACH (name, variable_names) {
        g_autofree char *value = g_strdup(g_getenv(*name));
        size_t size = value ? strlen(g_strstrip(value)) : 0;
        if (size >= SECRET_BYTES_MIN)
            secrets->items[secrets->count++] =
                (struct secret){g_strdup(*name), g_steal_pointer(&value), size};
    }
    return secrets;
}

void secrets_destroy(struct secrets *secrets)
{
    for (size_t i = 0; secrets && i < secrets->count; i++) {
        g_free(secrets->items[i].name);
        g_free(secrets->items[i].value);
    }
    g_free(secrets);
}

size_t secrets_longest_bytes(const struct secrets *secrets)
{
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
    size_t settled = size;
    for (size_t i = 0; secrets && i < secrets->count; i++) {
        const struct secret *secret = &secrets->items[i];
        for (size_t at = size - MIN(size, secret->size); at < settled; at++)
            if (memcmp(text + at, secret->value, size - at) == 0)
                settled = at;
    }
    return settled;
}
