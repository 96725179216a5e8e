#include "actors/cli/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "common/base/limits.h"
#include "common/base/text.h"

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
    if (submit->default_task && !attached->text_bytes)
        return 0;
    return (submit->task = with_text_files(typed, attached, arena, err)) ? 0 : -1;
}
