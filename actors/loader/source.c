#include "actors/loader/source.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "actors/loader/pasted_text.h"
#include "common/base/limits.h"
#include "common/base/text.h"

#define QUOTE_BYTES_MAX 300

int source_fail(const struct source *source, size_t line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *cause = g_strdup_vprintf(format, args);
    va_end(args);
    /* The parser sees only what such a flaw leads to, which is of no help by itself. */
    g_autofree char *flaw = line && source->text ? pasted_text_flaw(source->text, &line) : NULL;
    if (flaw) {
        g_autofree char *effect = g_steal_pointer(&cause);
        cause = g_strdup_printf("%s (as it is: %s)", flaw, effect);
    }
    g_autofree char *raw = line ? g_strdup_printf("%s:%zu: %s", source->path, line, cause)
                                : g_strdup_printf("%s: %s", source->path, cause);
    g_autofree char *printable = text_line_for_terminal(raw);
    return error_set(source->err, "%s", printable);
}

size_t source_line_at(const struct source *source, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset && source->text[i]; i++)
        line += source->text[i] == '\n';
    return line;
}

const char *source_quote(const struct source *source, const char *text)
{
    size_t length = text_fit(text, QUOTE_BYTES_MAX);
    return arena_printf(source->arena, "\"%.*s%s\"", (int)length, text, text[length] ? "..." : "");
}

/* Returns 0 or an errno. */
static int read_up_to(const char *path, char *bytes, size_t capacity, size_t *size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    *size = fread(bytes, 1, capacity, file);
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    return cause;
}

int source_read(struct source *source, size_t bytes_max)
{
    g_autofree char *bytes = g_malloc(bytes_max + 1);
    size_t size = 0;
    int cause = read_up_to(source->path, bytes, bytes_max + 1, &size);
    if (cause == EISDIR)
        return source_fail(source, 0, "this is a directory; name a file in it");
    if (cause)
        return source_fail(source, 0, "cannot read the file: %s; check the path", strerror(cause));
    if (size > bytes_max)
        return source_fail(source, 0, "the file is larger than the limit of %zu MiB; shorten it",
                           bytes_max / MIB);
    size_t bad_line = 0;
    char *text = text_from_file(bytes, size, &bad_line);
    if (!text)
        return source_fail(source, bad_line, "this is not UTF-8 text; save the file as UTF-8");
    source->text = arena_adopt(source->arena, text);
    return 0;
}
