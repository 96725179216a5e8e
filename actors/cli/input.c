#include "actors/cli/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "common/base/limits.h"
#include "common/base/text.h"

#define BATCH_BYTES_MAX (1024 * MIB)
#define CHUNK_BYTES (64 * KIB)

static bool is_stdin(const char *path)
{
    return strcmp(path, "-") == 0;
}

static const char *name_of(const char *path)
{
    return is_stdin(path) ? "standard input" : path;
}

static int read_bytes(int fd, const char *name, size_t bytes_max, GString *bytes, struct error *err)
{
    struct stat status;
    bool too_large = fstat(fd, &status) == 0 && (size_t)status.st_size > bytes_max;
    char chunk[CHUNK_BYTES];
    for (ssize_t size; !too_large && (size = read(fd, chunk, sizeof chunk)) != 0;) {
        if (size < 0)
            return error_set_errno(err, "%s", name);
        g_string_append_len(bytes, chunk, size);
        too_large = bytes->len > bytes_max;
    }
    return too_large ? error_set(err, "%s is larger than the limit of %zu MiB; split it", name,
                                 bytes_max / MIB)
                     : 0;
}

static char *read_text(const char *path, size_t bytes_max, struct arena *arena, struct error *err)
{
    int fd = is_stdin(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(err, "%s", path);
        return NULL;
    }
    g_autoptr(GString) bytes = g_string_new(NULL);
    int status = read_bytes(fd, name_of(path), bytes_max, bytes, err);
    close(fd);
    if (status < 0)
        return NULL;
    size_t bad_line;
    char *text = text_from_file(bytes->str, bytes->len, &bad_line);
    if (!text)
        error_set(err, "%s:%zu: this is not UTF-8 text; save it as UTF-8", name_of(path), bad_line);
    return arena_adopt(arena, text);
}

static const char *read_task(const struct options *options, struct arena *arena, struct error *err)
{
    const char *typed = options->operands.count > 1 ? options->operands.items[1] : "-";
    if (is_stdin(typed)) {
        if (is_terminal(stdin))
            print(stderr, DIM, "Type the task, then Ctrl-D on a line of its own.\n");
        return read_text(typed, TEXT_BYTES_MAX, arena, err);
    }
    if (g_utf8_validate(typed, -1, NULL))
        return typed;
    error_set(err, "the task is not UTF-8 text");
    return NULL;
}

static const char *with_text_files(const char *typed, const struct attached *attached,
                                   struct arena *arena, struct error *err)
{
    const char *task = typed ? attached_after(attached, typed, arena, err) : NULL;
    if (!task || !text_is_blank(task))
        return task;
    error_set(err, "the task is empty; give it after the file, or on standard input");
    return NULL;
}

const char *input_task(const struct options *options, struct attached *attached,
                       struct arena *arena, struct error *err)
{
    if (attach_paths(attached, options->attach, arena, err) < 0)
        return NULL;
    return with_text_files(read_task(options, arena, err), attached, arena, err);
}

int input_run_task(const struct options *options, struct attached *attached,
                   struct msg_submit *submit, struct arena *arena, struct error *err)
{
    if (attach_paths(attached, options->attach, arena, err) < 0)
        return -1;
    const struct pipeline *pipeline = submit->pipeline;
    bool may_default = options->operands.count == 1 && (pipeline->task || pipeline->inputs.count);
    bool skips_stdin = may_default && (pipeline->task || is_terminal(stdin));
    const char *typed = skips_stdin ? "" : read_task(options, arena, err);
    submit->default_task = typed && may_default && text_is_blank(typed);
    if (submit->default_task && !attached->text)
        return 0;
    return (submit->task = with_text_files(typed, attached, arena, err)) ? 0 : -1;
}

static int parse_json_row(const char *line, struct batch_row *row, GHashTable *known_files,
                          struct arena *arena, struct error *err)
{
    json_error_t problem;
    g_autoptr(json_t) object = json_read(line, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    const json_t *id = json_object_get(object, "id");
    row->task = arena_text(arena, json_string_value(json_object_get(object, "task")));
    if (!object)
        return error_set(err, "%s; each line must be one JSON object", problem.text);
    if (!row->task)
        return error_set(err,
                         "there is no \"task\" text; write {\"id\": \"a\", \"task\": \"...\"}");
    if (text_is_blank(row->task))
        return error_set(err, "the task is empty; fill it in, or remove the line");
    if (json_is_string(id) || json_is_number(id))
        row->id = g_strchomp(arena_adopt(arena, json_to_line(id)));
    else if (id && !json_is_null(id))
        return error_set(err, "\"id\" must be text or a number");
    const json_t *attach = json_object_get(object, "attach");
    if (!attach || json_is_null(attach))
        return 0;
    if (!(row->files = row_files_check(attach, known_files, arena, err)))
        return -1;
    row->task = attached_after(&(struct attached){.text = row->files->text}, row->task, arena, err);
    return row->task ? 0 : -1;
}

/* `seen` counts the rows so far by their id or, for those with none, by their task. */
static int identify(struct batch_row *row, size_t line_number, GHashTable *seen,
                    struct arena *arena, struct error *err)
{
    g_autofree char *content = g_strconcat(row->task, row->files ? row->files->hashes : NULL, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, content, -1);
    const char *name = row->id ? row->id : digest;
    size_t earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(seen, name));
    if (row->id && earlier)
        return error_set(err, "the id %.100s is used twice; give each row its own", row->id);
    g_hash_table_insert(seen, g_strdup(name), GSIZE_TO_POINTER(earlier + 1));
    /* Not the line number, which changes when a line is added above. */
    row->key = arena_printf(arena, "%s %zu %s", digest, earlier, row->id ? row->id : "");
    if (!row->id)
        row->id = arena_printf(arena, "%zu", line_number);
    return 0;
}

/* A pipe has no extension to go by. */
static bool holds_json_rows(const char *path, const char *text)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    if (g_str_has_suffix(lower, ".txt"))
        return false;
    g_autoptr(json_t) first = json_read(text, JSON_DISABLE_EOF_CHECK, NULL);
    return g_str_has_suffix(lower, ".jsonl") || json_object_get(first, "task");
}

int input_batch(const char *path, struct batch_row_list *rows, struct arena *arena,
                struct error *err)
{
    char *rest = read_text(path, BATCH_BYTES_MAX, arena, err);
    if (!rest)
        return -1;
    bool is_json = holds_json_rows(path, rest);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) known_files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct batch_row));
    for (size_t number = 1; rest; number++) {
        struct batch_row row = {.task = g_strstrip(strsep(&rest, "\r\n"))};
        if (text_is_blank(row.task))
            continue;
        if ((is_json && parse_json_row(row.task, &row, known_files, arena, err) < 0) ||
            identify(&row, number, seen, arena, err) < 0)
            return error_set(err, "%s:%zu: %s", name_of(path), number, err->text);
        if (strlen(row.task) > TEXT_BYTES_MAX)
            return error_set(err, "%s:%zu: the task is larger than the limit of %zu MiB; split it",
                             name_of(path), number, TEXT_BYTES_MAX / MIB);
        g_array_append_val(found, row);
    }
    rows->items = arena_adopt(arena, g_array_steal(found, &rows->count));
    return rows->count ? 0 : error_set(err, "%s has no tasks; put one on each line", name_of(path));
}
