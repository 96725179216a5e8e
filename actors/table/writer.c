#include "actors/table/writer.h"

#include <csv.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/table/cursor.h"
#include "actors/table/heading.h"
#include "actors/table/number.h"
#include "actors/table/scratch.h"

static const struct form {
    const char *extension;
    char delimiter; /* 0 for JSON */
    const char *opening, *between, *closing;
} forms[] = {
    {".csv", ',', "", "\n", "\n"},       {".tsv", '\t', "", "\n", "\n"},
    {".jsonl", 0, "", "\n", "\n"},       {".ndjson", 0, "", "\n", "\n"},
    {".json", 0, "[\n", ",\n", "\n]\n"},
};

struct table_writer {
    char *path;
    const struct form *form;
    const char *const *prefixes;
    json_t *columns; /* for each section, an object from its cells' names to their headings */
    FILE *rows;      /* one on each line, as an array of its sections */
};

static const struct form *form_of(const char *path)
{
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < G_N_ELEMENTS(forms); i++)
        if (g_ascii_strcasecmp(extension, forms[i].extension) == 0)
            return &forms[i];
    return NULL;
}

static int prepare(struct table_writer *writer, const char *path, struct error *err)
{
    if (!(writer->form = form_of(path)))
        return error_set(err, "%s: its name must end in .csv, .tsv, .jsonl or .json", path);
    /* A symbolic link is written through, and not replaced. */
    g_autofree char *real = realpath(path, NULL);
    if (real && !g_file_test(real, G_FILE_TEST_IS_REGULAR))
        return error_set(err, "%s is not a regular file", path);
    if (real && access(real, W_OK) < 0)
        return error_set_errno(err, "%s", path);
    writer->path = g_strdup(real ? real : path);
    g_autofree char *directory = g_path_get_dirname(writer->path);
    if (!(writer->rows = scratch_open(directory, err)))
        return error_set(err, "%s: %s", path, err->text);
    return 0;
}

struct table_writer *table_writer_open(const char *path, const char *const *prefixes,
                                       size_t section_count, struct error *err)
{
    g_autoptr(TableWriter) writer = g_new(struct table_writer, 1);
    *writer = (struct table_writer){.prefixes = prefixes, .columns = json_array()};
    for (size_t i = 0; i < section_count; i++)
        json_array_append_new(writer->columns, json_object());
    return prepare(writer, path, err) < 0 ? NULL : g_steal_pointer(&writer);
}

void table_writer_close(struct table_writer *writer)
{
    if (!writer)
        return;
    scratch_close(writer->rows);
    json_decref(writer->columns);
    g_free(writer->path);
    g_free(writer);
}

bool table_writer_is_json(const struct table_writer *writer)
{
    return !writer->form->delimiter;
}

int table_writer_add(struct table_writer *writer, json_t *const *sections, struct error *err)
{
    g_autoptr(json_t) row = json_array();
    for (size_t i = 0; i < json_array_size(writer->columns); i++) {
        json_t *columns = json_array_get(writer->columns, i);
        const char *name;
        json_t *value;
        json_object_foreach (sections[i], name, value)
            if (json_object_size(columns) < COLUMNS_MAX && !json_object_get(columns, name))
                json_object_set_new(columns, name, json_null());
        json_array_append(row, json_is_object(sections[i]) ? sections[i] : json_null());
    }
    g_autofree char *line = json_write(row, JSON_COMPACT);
    return fprintf(writer->rows, "%s\n", line) < 0 ? error_set_errno(err, "%s", writer->path) : 0;
}

static void choose_headings(struct table_writer *writer, bool of_prefixed, GHashTable *taken)
{
    for (size_t i = 0; i < json_array_size(writer->columns); i++) {
        json_t *columns = json_array_get(writer->columns, i);
        if (of_prefixed != (writer->prefixes[i] != NULL))
            continue;
        for (void *at = json_object_iter(columns); at; at = json_object_iter_next(columns, at)) {
            GString *heading = g_string_new(json_object_iter_key(at));
            while (of_prefixed && g_hash_table_contains(taken, heading->str))
                g_string_prepend(heading, writer->prefixes[i]);
            json_object_iter_set_new(columns, at, json_string(heading->str));
            g_hash_table_add(taken, g_string_free(heading, FALSE));
        }
    }
}

/* Spreadsheets skip leading space, and some take the full-width signs for the plain ones. */
static bool looks_like_formula(const char *text)
{
    g_autofree char *trimmed = heading_trim(text);
    if (!*trimmed || !g_utf8_strchr("=+-@\uFF1D\uFF0B\uFF0D\uFF20", -1, g_utf8_get_char(trimmed)))
        return false;
    g_autofree char *with_point = number_with_mark(text, '.');
    g_autofree char *with_comma = number_with_mark(text, ',');
    return !with_point && !with_comma;
}

static void write_cell(FILE *file, const json_t *value)
{
    if (!value || json_is_null(value))
        return;
    g_autofree char *written = json_is_string(value) ? NULL : json_write(value, JSON_COMPACT);
    const char *text = written ? written : json_string_value(value);
    g_autofree char *guarded = looks_like_formula(text) ? g_strconcat("'", text, NULL) : NULL;
    text = guarded ? guarded : text;
    size_t length = strlen(text);
    if (strpbrk(text, ",;\t\"\r\n") || (length && (*text == ' ' || text[length - 1] == ' ')))
        csv_fwrite(file, text, length);
    else
        fputs(text, file);
}

/* A NULL row is the header of a delimited file. */
static void write_row(const struct table_writer *writer, const json_t *row, FILE *file)
{
    char delimiter = writer->form->delimiter;
    g_autoptr(json_t) object = delimiter ? NULL : json_object();
    size_t written = 0;
    for (size_t i = 0; i < json_array_size(writer->columns); i++) {
        const char *name;
        json_t *heading;
        json_object_foreach (json_array_get(writer->columns, i), name, heading) {
            json_t *value = row ? json_object_get(json_array_get(row, i), name) : heading;
            if (delimiter && written++)
                putc(delimiter, file);
            if (delimiter)
                write_cell(file, value);
            else if (value)
                json_object_set(object, json_string_value(heading), value);
        }
    }
    g_autofree char *line = json_write(object, JSON_COMPACT);
    fputs(line, file);
}

static int write_rows(struct table_writer *writer, FILE *file, struct error *err)
{
    const struct form *form = writer->form;
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    choose_headings(writer, false, taken);
    choose_headings(writer, true, taken);
    fputs(form->opening, file);
    if (form->delimiter)
        write_row(writer, NULL, file);
    if (scratch_check(writer->rows, err) < 0)
        return -1;
    rewind(writer->rows);
    g_autoptr(GString) line = g_string_new(NULL);
    for (bool is_first = !form->delimiter; scratch_read_line(writer->rows, line, SIZE_MAX);
         is_first = false) {
        json_error_t problem;
        g_autoptr(json_t) row = json_read(line->str, 0, &problem);
        if (!row)
            return error_set(err, "a row cannot be written: %s", problem.text);
        fputs(is_first ? "" : form->between, file);
        write_row(writer, row, file);
    }
    fputs(form->closing, file);
    if (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) < 0)
        return error_set_errno(err, "cannot write it");
    return scratch_check(writer->rows, err);
}

int table_writer_finish(struct table_writer *writer, struct error *err)
{
    g_autofree char *directory = g_path_get_dirname(writer->path);
    g_autofree char *partial = g_build_filename(directory, ".troupe-XXXXXX", NULL);
    struct stat old;
    bool exists = stat(writer->path, &old) == 0;
    int fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, exists ? 0600 : 0666);
    if (fd < 0)
        return error_set_errno(err, "%s", writer->path);
    if (exists)
        fchmod(fd, old.st_mode & 0777);
    FILE *file = fdopen(fd, "w");
    int status = write_rows(writer, file, err);
    fclose(file);
    if (status == 0 && rename(partial, writer->path) == 0)
        return 0;
    if (status == 0)
        error_set_errno(err, "cannot replace it");
    unlink(partial);
    return error_set(err, "%s: %s", writer->path, err->text);
}
