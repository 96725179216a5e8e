#include "actors/net/sse.h"

#include <string.h>

struct sse {
    size_t event_bytes_max;
    sse_handler *on_event;
    void *context;
    GString *line, *name, *id, *data;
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

static void take_field(struct sse *sse, char *line, const char *end)
{
    char *colon = memchr(line, ':', (size_t)(end - line));
    const char *value = colon ? colon + 1 + (colon[1] == ' ') : end;
    if (colon)
        *colon = '\0';
    /* Not in the standard, but llama.cpp and servers built on it report a failure so. */
    bool is_error = g_str_equal(line, "error");
    if (is_error)
        g_string_assign(sse->name, "error");
    if (is_error || g_str_equal(line, "data")) {
        if (sse->has_data)
            g_string_append_c(sse->data, '\n');
        g_string_append_len(sse->data, value, end - value);
        sse->has_data = true;
    } else if (g_str_equal(line, "event")) {
        g_string_assign(sse->name, value);
    } else if (g_str_equal(line, "id")) {
        g_string_assign(sse->id, value);
        sse->has_id = true;
    } else if (g_str_equal(line, "retry") && *value && !value[strspn(value, G_CSET_DIGITS)]) {
        sse->retry_ms = (int64_t)MIN(g_ascii_strtoull(value, NULL, 10), G_MAXINT32);
    }
}

static void end_line(struct sse *sse)
{
    static const char mark[] = "\xEF\xBB\xBF";
    if (!sse->started && g_str_has_prefix(sse->line->str, mark))
        g_string_erase(sse->line, 0, sizeof mark - 1);
    sse->started = true;
    if (sse->line->len)
        take_field(sse, sse->line->str, sse->line->str + sse->line->len);
    else
        end_event(sse);
    g_string_truncate(sse->line, 0);
}

bool sse_feed(struct sse *sse, const char *bytes, size_t size)
{
    const char *end = bytes + size;
    while (bytes < end && !sse->overflowed) {
        bool completes_crlf = sse->after_cr && *bytes == '\n';
        sse->after_cr = false;
        if (completes_crlf) {
            bytes++;
            continue;
        }
        const char *stop = bytes;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        g_string_append_len(sse->line, bytes, stop - bytes);
        sse->overflowed = sse->line->len + sse->data->len > sse->event_bytes_max;
        if (stop == end || sse->overflowed)
            break;
        sse->after_cr = *stop == '\r';
        end_line(sse);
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
    end_line(sse);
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
