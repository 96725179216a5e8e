#include "actors/cli/print.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/reveal.h"
#include "common/base/text.h"

#define USUAL_COLUMNS 80
#define UTF8_BYTES_MAX 4

bool is_terminal(FILE *stream)
{
    return isatty(fileno(stream));
}

static bool wants_colour(void)
{
    const char *no_colour = g_getenv("NO_COLOR");
    return !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static void put(FILE *stream, enum style style, const char *text)
{
    static const char *const codes[] = {[BOLD] = "1", [DIM] = "2", [GREEN] = "32", [RED] = "31"};
    g_autofree char *escaped = is_terminal(stream) ? text_for_terminal(text) : NULL;
    if (escaped && style && wants_colour())
        fprintf(stream, "\033[%sm%s\033[0m", codes[style], escaped);
    else
        fputs(escaped ? escaped : text, stream);
    if ((fflush(stream) == 0 && !ferror(stream)) || stream != stdout)
        return;
    /* A reader that has seen enough, such as `head`, needs no message. */
    if (errno != EPIPE)
        fprintf(stderr, "troupe: cannot write to standard output: %s\n", strerror(errno));
    _exit(EXIT_FAILURE);
}

void print(FILE *stream, enum style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    put(stream, style, text);
}

void print_block(FILE *stream, const char *text)
{
    print(stream, PLAIN, "%s%s", text, g_str_has_suffix(text, "\n") ? "" : "\n");
}

void print_json(json_t *value)
{
    g_autofree char *json = json_write(value, JSON_COMPACT);
    g_autofree char *shown = reveal_json(json);
    print(stdout, PLAIN, "%s\n", shown);
    json_decref(value);
}

void print_json_list(const struct shape *shape, const void *items, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, shape_to_json(shape, (const char *)items + i * shape->size));
    print_json(list);
}

void print_result_json(const struct result *result)
{
    json_t *value = shape_to_json(result_shape(), result);
    if (!result->conversation.count)
        json_object_set_new(value, "conversation", json_array());
    print_json(value);
}

int complain(int status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = text_line_for_terminal(text);
    print(stderr, RED, "troupe: %s\n", line);
    return status;
}

void print_erase_line(FILE *stream)
{
    fprintf(stream, "\r%*s\r", (int)terminal_columns(stream) - 1, "");
}

size_t terminal_columns(FILE *stream)
{
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                        : USUAL_COLUMNS;
}

static size_t character_columns(const char *at)
{
    gunichar c = g_utf8_get_char(at);
    if (g_unichar_iszerowidth(c))
        return 0;
    return g_unichar_iswide(c) ? 2 : 1;
}

size_t text_columns(const char *text)
{
    size_t columns = 0;
    for (; *text; text = g_utf8_next_char(text))
        columns += character_columns(text);
    return columns;
}

const char *one_line(const char *text, size_t columns, struct arena *arena)
{
    g_autofree char *start = g_strndup(text, text_fit(text, (columns + 1) * UTF8_BYTES_MAX));
    char *line = g_strstrip(arena_adopt(arena, text_line_for_terminal(start)));
    if (text_columns(line) <= columns)
        return line;
    const char *end = line;
    for (size_t used = 0; (used += character_columns(end)) < columns;)
        end = g_utf8_next_char(end);
    return arena_printf(arena, "%.*s…", (int)(end - line), line);
}
