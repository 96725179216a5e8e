#include "common/schema/validation.h"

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

static void append_path(GString *path, const struct value_path *value_path)
{
    if (!value_path)
        return;
    append_path(path, value_path->outer);
    if (!value_path->key) {
        g_string_append_printf(path, "[%zu]", value_path->index);
    } else if (g_regex_match_simple("^[\\w-]{1,64}\\z", value_path->key, 0, 0)) {
        g_string_append_printf(path, ".%s", value_path->key);
    } else {
        json_auto_t *key = json_string(value_path->key);
        g_autofree char *quoted = value_show(key, SHOWN_VALUE_BYTES_MAX);
        g_string_append_printf(path, "[%s]", quoted);
    }
}

/* A long path keeps its end, which says the most. */
static char *at_path(const struct validation *validation, const char *text)
{
    g_autoptr(GString) path = g_string_new(NULL);
    append_path(path, validation->value_path);
    size_t cut = path->len > PATH_BYTES_MAX ? text_fit(path->str, path->len - PATH_BYTES_MAX) : 0;
    return g_strdup_printf("$%s%s: %s", cut ? "..." : "", path->str + cut, text);
}

static bool give_up(struct validation *validation, const char *why)
{
    if (!validation->given_up)
        validation->given_up = at_path(validation, why);
    return false;
}

/* A busy machine must not fail a value, so the limit is on processor time. That clock is slow to
 * read, so it is read only once as much wall time has passed. */
static bool has_time(struct validation *validation)
{
    if (clock_monotonic_ms() - validation->started_ms < PROCESSOR_SECONDS_MAX * 1000 ||
        clock() - validation->started_cpu < PROCESSOR_SECONDS_MAX * CLOCKS_PER_SEC)
        return true;
    return give_up(validation, "checking took too long; send a smaller value");
}

bool validation_wants_faults(const struct validation *validation)
{
    return validation->report.faults_max &&
           validation->report.faults->len < validation->report.faults_max;
}

bool validation_continues(struct validation *validation, bool is_valid)
{
    return !validation->given_up && (is_valid || validation_wants_faults(validation)) &&
           has_time(validation);
}

bool validation_fault(struct validation *validation, const json_t *actual, const char *format, ...)
{
    if (!validation_wants_faults(validation))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    va_list args;
    va_start(args, format);
    g_string_append_vprintf(text, format, args);
    va_end(args);
    if (actual) {
        g_autofree char *shown = value_show(actual, SHOWN_VALUE_BYTES_MAX);
        g_string_append_printf(text, ", got %s", shown);
    }
    g_ptr_array_add(validation->report.faults, at_path(validation, text->str));
    return false;
}

bool validation_expected(struct validation *validation, const json_t *actual, const char *wanted,
                         const json_t *shown)
{
    if (!validation_wants_faults(validation))
        return false;
    g_autofree char *text = value_show(shown, SHOWN_SCHEMA_BYTES_MAX);
    return validation_fault(validation, actual, "%s %s", wanted, text);
}

bool validation_search(struct validation *validation, const char *pattern, const char *text,
                       size_t size)
{
    if (!validation_continues(validation, true))
        return false;
    enum pattern_verdict verdict =
        pattern_search(g_hash_table_lookup(validation->schema->patterns, pattern), text, size);
    if (verdict == PATTERN_TOO_COSTLY)
        return give_up(validation,
                       "this is too costly to check against its pattern; send shorter text");
    return verdict == PATTERN_FOUND;
}

bool validation_apply(struct validation *validation, json_t *schema, json_t *value)
{
    if (json_is_false(schema))
        return validation_fault(validation, NULL, "not allowed; leave it out");
    if (json_is_null(value) && json_is_true(json_object_get(schema, "nullable")))
        return true;
    if (validation->depth == SCHEMA_DEPTH_MAX)
        return give_up(validation, "this is nested too deeply to check; flatten it");
    validation->depth++;
    bool is_valid = true;
    for (void *at = json_object_iter(schema); at && validation_continues(validation, is_valid);
         at = json_object_iter_next(schema, at)) {
        const struct keyword *keyword = keyword_find(json_object_iter_key(at));
        struct rule rule = {keyword, json_object_iter_value(at), schema};
        if (keyword->check && (!keyword->subject || value_is(value, keyword->subject)))
            is_valid &= keyword->check(validation, &rule, value);
    }
    validation->depth--;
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

bool validation_apply_cached(struct validation *validation, json_t *schema, json_t *value)
{
    struct verdict verdict = {schema, value};
    const struct verdict *known = g_hash_table_lookup(validation->verdicts, &verdict);
    if (known && (known->is_valid || !validation_wants_faults(validation)))
        return known->is_valid;
    verdict.is_valid = validation_apply(validation, schema, value);
    if (g_hash_table_size(validation->verdicts) == VERDICTS_MAX)
        g_hash_table_remove_all(validation->verdicts);
    g_hash_table_add(validation->verdicts, g_memdup2(&verdict, sizeof verdict));
    return verdict.is_valid;
}

bool validation_descend(struct validation *validation, struct value_path segment, json_t *schema,
                        json_t *part)
{
    segment.outer = validation->value_path;
    validation->value_path = &segment;
    bool is_valid = validation_apply(validation, schema, part);
    validation->value_path = segment.outer;
    return is_valid;
}

bool validation_apply_separately(struct validation *validation, struct report report,
                                 json_t *schema, json_t *value)
{
    struct report own = validation->report;
    validation->report = report;
    bool is_valid = validation_apply(validation, schema, value);
    validation->report = own;
    return is_valid;
}

int schema_validate(const struct schema *schema, const json_t *value, struct error *err)
{
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) verdicts =
        g_hash_table_new_full(hash_verdict, is_same_question, g_free, NULL);
    json_auto_t *names = json_object();
    struct validation validation = {
        .schema = schema,
        .report = {faults, FAULTS_SHOWN_MAX + 1},
        .verdicts = verdicts,
        .names = names,
        .started_ms = clock_monotonic_ms(),
        .started_cpu = clock(),
    };
    bool is_valid = validation_apply(&validation, schema->document, (json_t *)value);
    g_autofree char *given_up = validation.given_up;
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
