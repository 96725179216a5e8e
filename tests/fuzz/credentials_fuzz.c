/* Redaction only removes, and an index keeps its size and is changed only when that is reported. */
#include "actors/tools/sandbox/git_index.h"
#include "actors/tools/sandbox/redact.h"
#include "tests/fuzz/fuzz.h"

static bool has_odd_length(void *context UNUSED, const char *path)
{
    return strlen(path) % 2;
}

void fuzz_one(struct bytes input, struct arena *arena UNUSED)
{
    g_autoptr(GString) urls = redact_urls(input);
    g_autoptr(GString) settings = redact_settings(input);
    REQUIRE(!settings || settings->len < input.size);
    REQUIRE(!urls || (settings && settings->len <= urls->len));

    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(paths, (void *)".env");
    g_autoptr(GString) index = g_string_new_len(input.data, (gssize)input.size);
    bool marked = git_index_edit(index, &(struct index_edit){paths, 0, has_odd_length});
    REQUIRE(index->len == input.size);
    REQUIRE(marked || !input.size || memcmp(index->str, input.data, input.size) == 0);
}
