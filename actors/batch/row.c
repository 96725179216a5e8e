#include "actors/batch/row.h"

#include <string.h>

#include "actors/batch/cell.h"
#include "actors/batch/row_files.h"
#include "actors/table/heading.h"
#include "common/base/sha256.h"
#include "common/base/text.h"
#include "common/pipeline/attachments.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/template.h"

#define UNUSED_NAMED_MAX 20

struct row_maker {
    const struct pipeline *pipeline;
    const struct row_rules *rules;
    struct table *table;
    struct columns *columns;
    struct typed_input *inputs;
    struct file_cache *files;
    json_t *unused; /* an object, whose keys are headings */
};

/* A row while it is being made. */
typedef struct draft {
    struct batch_row *row;
    json_t *headings; /* of the cells that have a name, by that name */
    json_t *given;    /* the declared inputs that the row or a setting gives */
    json_t *values;   /* those, and the defaults of the rest */
    bool lists_columns;
} Draft;

static void draft_clear(struct draft *draft)
{
    batch_row_destroy(draft->row);
    json_decref(draft->headings);
    json_decref(draft->given);
    json_decref(draft->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

void batch_row_destroy(struct batch_row *row)
{
    if (!row)
        return;
    json_decref(row->cells);
    json_decref(row->input);
    json_decref(row->id);
    arena_destroy(row->arena);
    g_free(row);
}

struct row_maker *row_maker_create(const struct pipeline *pipeline, const struct row_rules *rules,
                                   struct table *table, struct error *err)
{
    g_autoptr(RowMaker) maker = g_new(struct row_maker, 1);
    *maker = (struct row_maker){pipeline,
                                rules,
                                table,
                                columns_create(pipeline, rules, err),
                                g_new0(struct typed_input, pipeline->inputs.count),
                                file_cache_create(rules->folder),
                                json_object()};
    if (!maker->columns || columns_check_header(maker->columns, table, err) < 0)
        return NULL;
    for (size_t i = 0; i < pipeline->inputs.count; i++)
        if (typed_input_init(&maker->inputs[i], &pipeline->inputs.items[i], err) < 0)
            return NULL;
    return g_steal_pointer(&maker);
}

void row_maker_destroy(struct row_maker *maker)
{
    if (!maker)
        return;
    for (size_t i = 0; i < maker->pipeline->inputs.count; i++)
        typed_input_clear(&maker->inputs[i]);
    g_free(maker->inputs);
    columns_destroy(maker->columns);
    file_cache_destroy(maker->files);
    json_decref(maker->unused);
    g_free(maker);
}

static int name_cells(struct row_maker *maker, struct draft *draft, struct error *err)
{
    struct batch_row *row = draft->row;
    const char *heading;
    json_t *cell;
    json_object_foreach (row->cells, heading, cell) {
        const char *name = columns_name(maker->columns, heading, row->cells);
        const json_t *rival = name ? json_object_get(draft->headings, name) : NULL;
        if (rival)
            return error_set(err, "both \"%.100s\" and \"%.100s\" could be \"%s\"; rename one",
                             json_string_value(rival), heading, name);
        if (name)
            json_object_set_new(draft->headings, name, json_string(heading));
        json_object_set(row->input, name ? name : heading, cell);
    }
    return 0;
}

static const char *heading_of(const struct draft *draft, const char *name)
{
    return json_string_value(json_object_get(draft->headings, name));
}

static json_t *cell_of(const struct draft *draft, const char *name)
{
    const char *heading = heading_of(draft, name);
    return heading ? json_object_get(draft->row->cells, heading) : NULL;
}

static int read_id(const struct row_maker *maker, struct draft *draft, size_t number,
                   struct error *err)
{
    struct batch_row *row = draft->row;
    const char *name = columns_id(maker->columns);
    json_t *cell = cell_of(draft, name);
    row->has_own_id = !cell_is_empty(cell);
    if (row->has_own_id && !json_is_string(cell) && !json_is_number(cell))
        return error_set(err, "\"%s\" must be text or a number", name);
    if (!row->has_own_id && maker->rules->id_column)
        return error_set(err, "the row has no id in \"%s\"", name);
    row->id = row->has_own_id ? json_incref(cell) : json_integer((json_int_t)number);
    row->label = json_is_string(row->id) ? json_string_value(row->id)
                                         : arena_adopt(row->arena, json_write(row->id, 0));
    return 0;
}

static int read_input(struct row_maker *maker, struct draft *draft, const struct typed_input *typed,
                      struct error *err)
{
    const char *name = typed->input->name;
    json_t *cell = cell_of(draft, name);
    const char *setting = json_string_value(json_object_get(maker->rules->settings, name));
    g_autoptr(json_t) value = NULL;
    if (setting && cell_is_empty(cell)) {
        if (!(value = input_convert(typed->input, typed->schema, setting, err)))
            return -1;
    } else if (cell_convert(typed, maker->table, heading_of(draft, name), cell, &value, err) < 0) {
        return -1;
    }
    if (value)
        json_object_set(draft->given, name, value);
    if (value && cell)
        json_object_set(draft->row->input, name, value);
    if (value || typed->fallback)
        json_object_set(draft->values, name, value ? value : typed->fallback);
    return 0;
}

static int read_inputs(struct row_maker *maker, struct draft *draft, struct error *err)
{
    struct batch_row *row = draft->row;
    g_autoptr(json_t) paths = json_object();
    for (size_t i = 0; i < maker->pipeline->inputs.count; i++) {
        const struct input *input = maker->inputs[i].input;
        if (read_input(maker, draft, &maker->inputs[i], err) < 0)
            return -1;
        if (input->is_file && json_object_get(draft->given, input->name))
            json_object_set(paths, input->name, json_object_get(draft->given, input->name));
    }
    json_t *attach = cell_of(draft, ATTACH_COLUMN);
    bool is_input = json_object_get(draft->values, ATTACH_COLUMN);
    const struct row_files *files =
        row_files_read(maker->files, is_input || cell_is_empty(attach) ? NULL : attach, paths, err);
    if (!files)
        return -1;
    json_object_update(draft->given, files->inputs);
    json_object_update(draft->values, files->inputs);
    row->attached = &files->attached;
    struct entry holder = {.attachments = attached_references(row->attached, row->arena)};
    row->attachments = COPY(row->arena, entry, &holder)->attachments;
    if (json_object_size(draft->given))
        row->inputs = arena_adopt(row->arena, json_write(draft->given, JSON_COMPACT));
    return attachments_check_readers(row->attachments, maker->pipeline, err);
}

static const char *render_task(const struct row_maker *maker, const struct draft *draft,
                               struct error *err)
{
    g_autoptr(json_t) inputs = json_copy(draft->row->input);
    json_object_update(inputs, draft->values);
    const char *name;
    json_t *setting;
    json_object_foreach (maker->rules->settings, name, setting)
        if (cell_is_empty(json_object_get(inputs, name)))
            json_object_set(inputs, name, setting);
    struct template_scope scope = {json_string_value(cell_of(draft, TASK_COLUMN)), inputs};
    const char *task = template_render(maker->rules->task, &scope, draft->row->arena, err);
    if (!task)
        error_set(err, "--task: %s", err->text);
    return task;
}

static bool is_withheld(const struct row_maker *maker, const char *heading)
{
    return maker->rules->has_expectations && column_is_expectation(heading);
}

static const char *list_columns(const struct row_maker *maker, const struct draft *draft,
                                struct error *err)
{
    g_autoptr(json_t) listed = json_object();
    const char *name;
    json_t *cell;
    json_object_foreach (draft->row->input, name, cell) {
        if (g_str_equal(name, columns_id(maker->columns)) || g_str_equal(name, ATTACH_COLUMN) ||
            is_withheld(maker, name) || (cell_is_empty(cell) && !maker->rules->task_is_plain))
            continue;
        g_autofree char *key = table_headings(maker->table) ? heading_key(name) : NULL;
        bool is_free =
            key && !json_object_get(draft->row->input, key) && !json_object_get(listed, key);
        json_object_set(listed, is_free ? key : name, cell);
    }
    if (json_object_size(listed))
        return inputs_task(NULL, listed, draft->row->arena, err);
    error_set(err, "there is no \"task\" text, and no other column to make one from");
    return NULL;
}

/* --task comes first, then the row's own, then the pipeline's, and last a list of the columns. */
static int choose_task(const struct row_maker *maker, struct draft *draft, struct error *err)
{
    struct batch_row *row = draft->row;
    const struct pipeline *pipeline = maker->pipeline;
    bool is_input = pipeline->task && json_object_get(draft->values, TASK_COLUMN);
    json_t *own = maker->rules->task_is_plain || is_input ? NULL : cell_of(draft, TASK_COLUMN);
    if (maker->rules->task)
        return (row->task = render_task(maker, draft, err)) ? 0 : -1;
    if (!cell_is_empty(own) && !json_is_string(own))
        return error_set(err, "\"task\" must be text");
    row->default_task = cell_is_empty(own) && (pipeline->task || (!own && pipeline->inputs.count));
    draft->lists_columns = !row->default_task && !own;
    if (draft->lists_columns)
        return (row->task = list_columns(maker, draft, err)) ? 0 : -1;
    if (!row->default_task)
        row->task = json_is_string(own) ? json_string_value(own) : "";
    return 0;
}

static int finish_task(const struct row_maker *maker, struct draft *draft, struct error *err)
{
    struct batch_row *row = draft->row;
    if (!row->default_task && text_is_blank(row->task))
        return error_set(err, "the task is empty; fill it in, or remove the row");
    const char *start = row->default_task
                            ? inputs_task(maker->pipeline->task, draft->values, row->arena, err)
                            : row->task;
    if (!start || !(row->whole_task = attached_after(row->attached, start, row->arena, err)))
        return -1;
    row->task =
        row->default_task ? attached_after(row->attached, NULL, row->arena, err) : row->whole_task;
    if (strlen(row->whole_task) > TEXT_BYTES_MAX ||
        (row->inputs && strlen(row->inputs) > TEXT_BYTES_MAX))
        return error_set(err, "the task is larger than the limit of %zu MiB; split it",
                         TEXT_BYTES_MAX / MIB);
    return inputs_rehearse(maker->pipeline, row->whole_task, draft->values, err);
}

/* Stored journals have keys made from this, so a row with only a task must keep its digest. */
static const char *digest_of(const struct batch_row *row)
{
    g_autoptr(GString) text = g_string_new(row->task);
    if (row->default_task || row->inputs) {
        g_string_append_c(g_string_append_c(text, 0), (char)row->default_task);
        g_string_append(text, row->inputs ? row->inputs : "");
    }
    EACH (attachment, row->attachments)
        g_string_append(text, attachment->blob->hash);
    return arena_text(row->arena, sha256_of(text->str, text->len).text);
}

static void note_unused(struct row_maker *maker, const struct draft *draft)
{
    const char *heading;
    json_t *cell;
    json_object_foreach (draft->row->cells, heading, cell) {
        bool is_used =
            draft->lists_columns || columns_name(maker->columns, heading, draft->row->cells);
        if (!is_used && json_object_size(maker->unused) <= UNUSED_NAMED_MAX &&
            !json_object_get(maker->unused, heading) && !is_withheld(maker, heading))
            json_object_set_new(maker->unused, heading, json_null());
    }
}

struct batch_row *row_make(struct row_maker *maker, struct table_row *source, struct error *err)
{
    g_auto(Draft) draft = {g_new(struct batch_row, 1), json_object(), json_object(), json_object()};
    *draft.row = (struct batch_row){arena_create(), source->line, g_steal_pointer(&source->cells),
                                    json_object()};
    if (name_cells(maker, &draft, err) < 0 || read_id(maker, &draft, source->number, err) < 0 ||
        read_inputs(maker, &draft, err) < 0 || choose_task(maker, &draft, err) < 0 ||
        finish_task(maker, &draft, err) < 0)
        return NULL;
    draft.row->digest = digest_of(draft.row);
    note_unused(maker, &draft);
    return g_steal_pointer(&draft.row);
}

void row_maker_describe_unused(const struct row_maker *maker, GPtrArray *notes)
{
    g_autoptr(GString) names = g_string_new(NULL);
    size_t count = 0;
    const char *heading;
    json_t *none;
    json_object_foreach (maker->unused, heading, none) {
        if (count++ < UNUSED_NAMED_MAX)
            g_string_append_printf(names, "%s\"%.60s\"", names->len ? ", " : "", heading);
        else
            g_string_append(names, " and more");
    }
    if (count)
        g_ptr_array_add(notes, g_strdup_printf("%s: %s %s copied to the results, and not given to "
                                               "the pipeline",
                                               table_name(maker->table), names->str,
                                               count == 1 ? "is" : "are"));
}
