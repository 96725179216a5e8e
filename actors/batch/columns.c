#include "actors/batch/columns.h"

#include <string.h>

#include "actors/table/heading.h"
#include "common/base/each.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/template.h"

struct columns {
    struct arena *arena;
    const char *id;
    GPtrArray *names;       /* struct wanted */
    GHashTable *by_heading; /* the answers of columns_name so far; "" for none */
};

struct wanted {
    const char *name, *key;
    const char *needed_by; /* NULL if a table may do without it */
};

static void want(struct columns *columns, const char *name, const char *needed_by)
{
    struct wanted *wanted = arena_new(columns->arena, struct wanted, 1);
    *wanted = (struct wanted){name, arena_adopt(columns->arena, heading_key(name)), needed_by};
    g_ptr_array_add(columns->names, wanted);
}

bool column_is_expectation(const char *heading)
{
    if (!strcasestr(heading, "expect"))
        return false;
    g_autofree char *key = heading_key(heading);
    return g_str_has_prefix(key, EXPECTATION_PREFIX);
}

static bool has_fallback(const struct pipeline *pipeline, const struct row_rules *rules,
                         const char *name)
{
    const struct input *input = inputs_find(pipeline->inputs, name, &(struct error){0});
    return json_object_get(rules->settings, name) ||
           (input && (input->default_value || input->is_optional));
}

static int want_template_names(struct columns *columns, const struct pipeline *pipeline,
                               const struct row_rules *rules, struct error *err)
{
    struct template_parts parts;
    if (template_parse(rules->task, &parts, &(size_t){0}, columns->arena, err) < 0)
        return error_set(err, "--task: %s", err->text);
    EACH (part, parts) {
        const struct placeholder *placeholder = &part->placeholder;
        if (part->literal)
            continue;
        if (placeholder->subject != TEMPLATE_INPUT && placeholder->subject != TEMPLATE_TASK)
            return error_set(err,
                             "--task: ${{ %s }} has no value before a run; a column is "
                             "${{ inputs.NAME }}",
                             placeholder->name);
        const char *name = placeholder->owner ? placeholder->owner : TASK_COLUMN;
        want(columns, name, has_fallback(pipeline, rules, name) ? NULL : "--task");
    }
    if (!template_has_placeholder(rules->task) && strstr(rules->task, "{{") &&
        !strstr(rules->task, TEMPLATE_OPENING))
        return error_set(err, "--task: write a column as ${{ inputs.NAME }}, in single quotes so "
                              "that the shell leaves it alone");
    return 0;
}

static int want_all(struct columns *columns, const struct pipeline *pipeline,
                    const struct row_rules *rules, struct error *err)
{
    EACH (input, pipeline->inputs)
        want(columns, input->name,
             has_fallback(pipeline, rules, input->name) ? NULL : "the pipeline");
    if (rules->task && want_template_names(columns, pipeline, rules, err) < 0)
        return -1;
    for (guint i = 0; rules->has_expectations && i < columns->names->len; i++) {
        const struct wanted *wanted = columns->names->pdata[i];
        if (column_is_expectation(wanted->name))
            return error_set(err,
                             "\"%s\" is an expectation, so it cannot be an input of the "
                             "pipeline or of --task",
                             wanted->name);
    }
    want(columns, columns->id, rules->id_column ? "--id" : NULL);
    if (!rules->task)
        want(columns, TASK_COLUMN, NULL);
    want(columns, ATTACH_COLUMN, NULL);
    return 0;
}

struct columns *columns_create(const struct pipeline *pipeline, const struct row_rules *rules,
                               struct error *err)
{
    g_autoptr(Columns) columns = g_new(struct columns, 1);
    *columns = (struct columns){arena_create(), rules->id_column ? rules->id_column : "id",
                                g_ptr_array_new(),
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (want_all(columns, pipeline, rules, err) < 0)
        return NULL;
    /* The id may be an input too, under another spelling. */
    columns->id = columns_name(columns, columns->id, NULL);
    return g_steal_pointer(&columns);
}

void columns_destroy(struct columns *columns)
{
    if (!columns)
        return;
    g_hash_table_unref(columns->by_heading);
    g_ptr_array_unref(columns->names);
    arena_destroy(columns->arena);
    g_free(columns);
}

void columns_add_hints(const struct columns *columns, struct header_hints hints)
{
    EACH_IN (const struct wanted, wanted, columns->names)
        g_hash_table_add(wanted->needed_by ? hints.required : hints.optional,
                         g_strdup(wanted->key));
}

int columns_check_header(const struct columns *columns, const struct table *table,
                         struct error *err)
{
    const GPtrArray *headings = table_headings(table);
    if (!headings || !headings->len)
        return 0;
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) all = g_string_new(NULL);
    EACH_IN (const char, heading, headings) {
        g_hash_table_add(keys, heading_key(heading));
        g_string_append_printf(all, "%s\"%.60s\"", all->len ? ", " : "", heading);
    }
    EACH_IN (const struct wanted, wanted, columns->names)
        if (wanted->needed_by && !g_hash_table_contains(keys, wanted->key))
            return error_set(err, "%s:%zu: %s needs a column \"%s\", but the header has %s",
                             table_name(table), table_header_line(table), wanted->needed_by,
                             wanted->name, all->str);
    return 0;
}

static const char *find_name(const struct columns *columns, const char *heading)
{
    g_autofree char *key = heading_key(heading);
    const char *name = "";
    EACH_IN (const struct wanted, wanted, columns->names) {
        bool is_id = g_str_equal(wanted->name, columns->id);
        if (!is_id && g_str_equal(wanted->name, heading))
            return wanted->name;
        if (!*name && g_str_equal(wanted->key, key))
            name = wanted->name;
    }
    return name;
}

const char *columns_name(struct columns *columns, const char *heading, const json_t *cells)
{
    const char *name = g_hash_table_lookup(columns->by_heading, heading);
    if (!name) {
        name = find_name(columns, heading);
        if (g_hash_table_size(columns->by_heading) < COLUMNS_MAX)
            g_hash_table_insert(columns->by_heading, g_strdup(heading), (char *)name);
    }
    /* A column that is spelled exactly so has the better claim. */
    return *name && (g_str_equal(name, heading) || !json_object_get(cells, name)) ? name : NULL;
}

const char *columns_id(const struct columns *columns)
{
    return columns->id;
}
