#include "actors/cli/batch_input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "common/base/each.h"
#include "common/base/text.h"
#include "common/pipeline/inputs.h"

static int read_form(const struct options *options, struct table_options *form, struct error *err)
{
    for (int i = 1; options->format && table_format_names[i]; i++)
        if (g_str_equal(options->format, table_format_names[i]))
            form->format = (enum table_format)i;
    if (options->format && !form->format)
        return error_set(err, "--format takes csv, tsv, json or lines, not '%.40s'",
                         options->format);
    if (!options->decimal)
        return 0;
    if (!g_str_equal(options->decimal, "point") && !g_str_equal(options->decimal, "comma"))
        return error_set(err, "--decimal takes point or comma, not '%.40s'", options->decimal);
    form->decimal_mark = g_str_equal(options->decimal, "point") ? '.' : ',';
    return 0;
}

static int check_setting(const char *name, const char *text, struct pipelines pipelines,
                         struct error *err)
{
    bool is_known = false;
    EACH (pipeline, pipelines) {
        const struct input *input = inputs_find((*pipeline)->inputs, name, err);
        g_autoptr(json_t) value = input ? input_from_text(input, text, err) : NULL;
        if (input && !value)
            return -1;
        is_known |= input != NULL;
    }
    return is_known ? 0 : -1;
}

static int read_settings(struct texts settings, struct pipelines pipelines, json_t *texts,
                         struct error *err)
{
    EACH (setting, settings) {
        const char *equals = strchr(*setting, '=');
        g_autofree char *name = text_from_bytes(*setting, strcspn(*setting, "="));
        if (!equals)
            return error_set(err, "--set takes NAME=VALUE, as in --set topic=tides");
        if (json_object_get(texts, name))
            return error_set(err, "the input \"%s\" is set twice", name);
        if (check_setting(name, equals + 1, pipelines, err) < 0)
            return -1;
        json_object_set_new(texts, name, json_string(equals + 1));
    }
    return 0;
}

static int open_out(struct batch_input *input, const char *path, int table_fd, struct error *err)
{
    struct stat table, out;
    if (fstat(table_fd, &table) == 0 && stat(path, &out) == 0 && table.st_dev == out.st_dev &&
        table.st_ino == out.st_ino)
        return error_set(err,
                         "--out would replace the table that is being read; name another file");
    if (!(input->out = result_table_open(path, err)))
        return error_set(err, "--out %s", err->text);
    return 0;
}

static int open_table(struct batch_input *input, const struct options *options,
                      struct table_options form, struct arena *arena, struct error *err)
{
    const char *path = options->operands.items[1];
    bool is_stdin = g_str_equal(path, "-");
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(err, "%s", path);
    form.name = is_stdin ? "standard input" : path;
    input->rules.folder = is_stdin ? NULL : arena_adopt(arena, g_path_get_dirname(path));
    if (!options->out || open_out(input, options->out, fd, err) == 0)
        input->table = table_open(fd, &form, err);
    close(fd);
    return input->table ? 0 : -1;
}

int batch_input_open(struct batch_input *input, const struct options *options,
                     struct pipelines pipelines, struct arena *arena, struct error *err)
{
    g_autoptr(GHashTable) required = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) optional = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct table_options form = {.hints = {required, optional}};
    input->rules.id_column = options->id;
    input->rules.task = options->task;
    input->rules.settings = json_object();
    if (read_form(options, &form, err) < 0 ||
        read_settings(options->set, pipelines, input->rules.settings, err) < 0)
        return -1;
    EACH (pipeline, pipelines) {
        g_autoptr(Columns) columns = columns_create(*pipeline, &input->rules, err);
        if (!columns)
            return -1;
        columns_add_hints(columns, form.hints);
    }
    if (input->rules.has_expectations) {
        g_hash_table_add(optional, g_strdup(EXPECTATION_PREFIX "output"));
        g_hash_table_add(optional, g_strdup(EXPECTATION_PREFIX "contains"));
    }
    return open_table(input, options, form, arena, err);
}

void batch_input_clear(struct batch_input *input)
{
    g_clear_pointer(&input->out, table_writer_close);
    g_clear_pointer(&input->table, table_close);
    g_clear_pointer(&input->rules.settings, json_decref);
}

void batch_input_print_bad_row(UNUSED void *context, const char *error)
{
    complain(EXIT_USAGE, "%s", error);
}

void batch_input_print_left_out(const struct batch_rows *rows)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    batch_rows_describe_left_out(rows, notes);
    EACH_IN (const char, note, notes) {
        g_autofree char *line = text_line_for_terminal(note);
        print(stderr, DIM, "%s.\n", line);
    }
}
