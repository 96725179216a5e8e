#include "common/schema/walk.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/schema/keywords.h"
#include "common/schema/pattern.h"
#include "common/schema/value.h"

#define FAULTS_SHOWN_MAX 5
#define PATH_BYTES_MAX 200
#define VERDICTS_MAX 1000000
#define PROCESSOR_SECONDS_MAX 3

struct verdict {
    const json_t *schema, *value;
    bool is_valid;
};

static void append_path(GString *path, const struct trail *trail)
{
    if (!trail)
        return;
    append_path(path, trail->outer);
    if (!trail->key) {
        g_string_append_printf(path, "[%zu]", trail->index);
    } else if (g_regex_match_simple("^[\\w-]{1,64}\\z", trail->key, 0, 0)) {
        g_string_append_printf(path, ".%s", trail->key);
    } else {
        json_auto_t *key = json_string(trail->key);
        g_autofree char *quoted = value_show(key, SHOWN_VALUE_BYTES_MAX);
        g_string_append_printf(path, "[%s]", quoted);
    }
}

/* A long path keeps its end, which says the most. */
static char *at_path(const struct walk *walk, const char *text)
{
    g_autoptr(GString) path = g_string_new(NULL);
    append_path(path, walk->trail);
    size_t cut = path->len > PATH_BYTES_MAX ? text_fit(path->str, path->len - PATH_BYTES_MAX) : 0;
    return g_strdup_printf("$%s%s: %s", cut ? "..." : "", path->str + cut, text);
}

static bool give_up(struct walk *walk, const char *why)
{
    if (!walk->given_up)
        walk->given_up = at_path(walk, why);
    return false;
}

/* A busy machine must not fail a value, so the limit is on processor time. That clock is slow to
 * read, and cannot be ahead of the other. */
static bool has_time(struct walk *walk)
{
    if (clock_monotonic_ms() - walk->started_ms < PROCESSOR_SECONDS_MAX * 1000 ||
        clock() - walk->started_cpu < PROCESSOR_SECONDS_MAX * CLOCKS_PER_SEC)
        return true;
    return give_up(walk, "checking took too long; send a smaller value");
}

bool walk_listens(const struct walk *walk)
{
    return walk->report.faults_max && walk->report.faults->len < walk->report.faults_max;
}

bool walk_continues(struct walk *walk, bool is_valid)
{
    return !walk->given_up && (is_valid || walk_listens(walk)) && has_time(walk);
}

bool walk_fault(struct walk *walk, const json_t *came, const char *format, ...)
{
    if (!walk_listens(walk))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    va_list args;
    va_start(args, format);
    g_string_append_vprintf(text, format, args);
    va_end(args);
    if (came) {
        g_autofree char *shown = value_show(came, SHOWN_VALUE_BYTES_MAX);
        g_string_append_printf(text, ", got %s", shown);
    }
    g_ptr_array_add(walk->report.faults, at_path(walk, text->str));
    return false;
}

bool walk_expected(struct walk *walk, const json_t *came, const char *wanted, const json_t *shown)
{
    if (!walk_listens(walk))
        return false;
    g_autofree char *text = value_show(shown, SHOWN_SCHEMA_BYTES_MAX);
    return walk_fault(walk, came, "%s %s", wanted, text);
}

bool walk_search(struct walk *walk, const char *pattern, const char *text, size_t size)
{
    if (!walk_continues(walk, true))
        return false;
    enum pattern_verdict verdict =
        pattern_search(g_hash_table_lookup(walk->schema->patterns, pattern), text, size);
    if (verdict == PATTERN_TOO_COSTLY)
        return give_up(walk, "this is too costly to check against its pattern; send shorter text");
    return verdict == PATTERN_FOUND;
}

bool walk_apply(struct walk *walk, json_t *schema, json_t *value)
{
    if (json_is_false(schema))
        return walk_fault(walk, NULL, "not allowed; leave it out");
    if (walk->depth == SCHEMA_DEPTH_MAX)
        return give_up(walk, "this is nested too deeply to check; flatten it");
    walk->depth++;
    bool is_valid = true;
    for (void *at = json_object_iter(schema); at && walk_continues(walk, is_valid);
         at = json_object_iter_next(schema, at)) {
        const struct keyword *keyword = keyword_find(json_object_iter_key(at));
        struct rule rule = {keyword, json_object_iter_value(at), schema};
        if (keyword->check && (!keyword->subject || value_is(value, keyword->subject)))
            is_valid &= keyword->check(walk, &rule, value);
    }
    walk->depth--;
    return is_valid;
}

static guint hash_verdict(const void *key)
{
    const struct verdict *verdict = key;
    return g_direct_hash(verdict->schema) * 1000003 + g_direct_hash(verdict->value);
}

static gboolean is_same_question(const void *a, const void *b)
{
    const struct verdict *one = a;
    const struct verdict *other = b;
    return one->schema == other->schema && one->value == other->value;
}

bool walk_apply_remembered(struct walk *walk, json_t *schema, json_t *value)
{
    struct verdict verdict = {schema, value};
    const struct verdict *known = g_hash_table_lookup(walk->verdicts, &verdict);
    if (known && (known->is_valid || !walk_listens(walk)))
        return known->is_valid;
    verdict.is_valid = walk_apply(walk, schema, value);
    if (g_hash_table_size(walk->verdicts) == VERDICTS_MAX)
        g_hash_table_remove_all(walk->verdicts);
    g_hash_table_add(walk->verdicts, g_memdup2(&verdict, sizeof verdict));
    return verdict.is_valid;
}

bool walk_descend(struct walk *walk, struct trail step, json_t *schema, json_t *part)
{
    step.outer = walk->trail;
    walk->trail = &step;
    bool is_valid = walk_apply(walk, schema, part);
    walk->trail = step.outer;
    return is_valid;
}

bool walk_apart(struct walk *walk, struct report report, json_t *schema, json_t *value)
{
    struct report own = walk->report;
    walk->report = report;
    bool is_valid = walk_apply(walk, schema, value);
    walk->report = own;
    return is_valid;
}

int schema_validate(const struct schema *schema, const json_t *value, struct error *err)
{
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) verdicts =
        g_hash_table_new_full(hash_verdict, is_same_question, g_free, NULL);
    json_auto_t *names = json_object();
    struct walk walk = {
        .schema = schema,
        .report = {faults, FAULTS_SHOWN_MAX + 1},
        .verdicts = verdicts,
        .names = names,
        .started_ms = clock_monotonic_ms(),
        .started_cpu = clock(),
    };
    bool is_valid = walk_apply(&walk, schema->document, (json_t *)value);
    g_autofree char *given_up = walk.given_up;
    if (given_up)
        return error_set(err, "%s", given_up);
    if (is_valid)
        return 0;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < faults->len; i++)
        g_string_append_printf(text, "%s%s", i ? "; " : "",
                               i < FAULTS_SHOWN_MAX ? (char *)faults->pdata[i] : "and more");
    return error_set(err, "%s", text->str);
}
