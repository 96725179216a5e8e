#include "actors/net/sse.h"

#include <string.h>

struct sse {
    size_t event_bytes_max;
    sse_handler *on_event;
    void *context;
    GString *line; /* the start of one that a read has cut */
    GString *name, *id, *data;
    char *last_id; /* as of the last whole event */
    bool has_id;
    int64_t retry_ms;
    bool has_data;
    bool started;  /* the first line, which may have a byte order mark, is past */
    bool after_cr; /* so an LF now belongs to the line that has ended */
    bool overflowed;
};

struct sse *sse_create(size_t event_bytes_max, sse_handler *on_event, void *context)
{
    struct sse *sse = g_new(struct sse, 1);
    *sse = (struct sse){.event_bytes_max = event_bytes_max,
                        .on_event = on_event,
                        .context = context,
                        .line = g_string_new(NULL),
                        .name = g_string_new(NULL),
                        .id = g_string_new(NULL),
                        .data = g_string_new(NULL),
                        .retry_ms = -1};
    return sse;
}

void sse_destroy(struct sse *sse)
{
    if (!sse)
        return;
    g_string_free(sse->line, TRUE);
    g_string_free(sse->name, TRUE);
    g_string_free(sse->id, TRUE);
    g_string_free(sse->data, TRUE);
    g_free(sse->last_id);
    g_free(sse);
}

static void end_event(struct sse *sse)
{
    if (sse->has_id) {
        g_free(sse->last_id);
        sse->last_id = g_strdup(sse->id->str);
        sse->has_id = false;
    }
    struct sse_event event = {sse->name->str, sse->id->str, sse->data->str, sse->data->len};
    if (sse->has_data)
        sse->on_event(sse->context, &event);
    sse->has_data = false;
    g_string_truncate(sse->name, 0);
    g_string_truncate(sse->data, 0);
}

static bool is_named(const char *name, size_t length, const char *wanted)
{
    return length == strlen(wanted) && memcmp(name, wanted, length) == 0;
}

static void take_retry(struct sse *sse, const char *value, size_t size)
{
    g_autofree char *text = g_strndup(value, size);
    if (*text && !text[strspn(text, G_CSET_DIGITS)])
        sse->retry_ms = (int64_t)MIN(g_ascii_strtoull(text, NULL, 10), G_MAXINT32);
}

static void take_field(struct sse *sse, const char *line, const char *end)
{
    const char *colon = memchr(line, ':', (size_t)(end - line));
    size_t length = (size_t)((colon ? colon : end) - line);
    const char *value = colon ? colon + 1 + (colon + 1 < end && colon[1] == ' ') : end;
    /* Not in the standard, but llama.cpp and servers built on it report a failure so. */
    bool is_error = is_named(line, length, "error");
    if (is_error)
        g_string_assign(sse->name, "error");
    if (is_error || is_named(line, length, "data")) {
        if (sse->has_data)
            g_string_append_c(sse->data, '\n');
        g_string_append_len(sse->data, value, end - value);
        sse->has_data = true;
    } else if (is_named(line, length, "event")) {
        g_string_append_len(g_string_truncate(sse->name, 0), value, end - value);
    } else if (is_named(line, length, "id")) {
        g_string_append_len(g_string_truncate(sse->id, 0), value, end - value);
        sse->has_id = true;
    } else if (is_named(line, length, "retry")) {
        take_retry(sse, value, (size_t)(end - value));
    }
}

static void take_line(struct sse *sse, const char *line, size_t size)
{
    static const char mark[] = "\xEF\xBB\xBF";
    const char *end = line + size;
    if (!sse->started && size >= strlen(mark) && memcmp(line, mark, strlen(mark)) == 0)
        line += strlen(mark);
    sse->started = true;
    if (line < end)
        take_field(sse, line, end);
    else
        end_event(sse);
}

static void take_held_line(struct sse *sse)
{
    take_line(sse, sse->line->str, sse->line->len);
    g_string_truncate(sse->line, 0);
}

/* `end` if there is none. */
static const char *find(const char *from, const char *end, char wanted)
{
    const char *found = memchr(from, wanted, (size_t)(end - from));
    return found ? found : end;
}

bool sse_feed(struct sse *sse, const char *bytes, size_t size)
{
    const char *end = bytes + size;
    const char *lf = NULL, *cr = NULL; /* the next of each */
    while (bytes < end && !sse->overflowed) {
        bool completes_crlf = sse->after_cr && *bytes == '\n';
        sse->after_cr = false;
        if (completes_crlf) {
            bytes++;
            continue;
        }
        lf = lf && lf >= bytes ? lf : find(bytes, end, '\n');
        cr = cr && cr >= bytes ? cr : find(bytes, end, '\r');
        const char *stop = MIN(lf, cr);
        size_t length = (size_t)(stop - bytes);
        sse->overflowed = sse->line->len + length + sse->data->len > sse->event_bytes_max;
        bool is_held = stop == end || sse->line->len;
        if (is_held)
            g_string_append_len(sse->line, bytes, (gssize)length);
        if (stop == end || sse->overflowed)
            break;
        sse->after_cr = *stop == '\r';
        if (is_held)
            take_held_line(sse);
        else
            take_line(sse, bytes, length);
        bytes = stop + 1;
    }
    return !sse->overflowed;
}

void sse_finish(struct sse *sse)
{
    if (sse->overflowed)
        return;
    /* What remains may have been cut, so a resumed stream must send it again. */
    g_autofree char *last_id = g_strdup(sse->last_id);
    take_held_line(sse);
    end_event(sse);
    g_free(sse->last_id);
    sse->last_id = g_steal_pointer(&last_id);
}

const char *sse_last_id(const struct sse *sse)
{
    return sse->last_id;
}

int64_t sse_retry_ms(const struct sse *sse)
{
    return sse->retry_ms;
}
