#include "actors/net/sse.h"
#include "common/base/error.h"
#include "tests/unit/rows.h"

#define EVENT_BYTES_MAX 32

static const struct row {
    const char *name, *stream;
    const char *events; /* each as <name|id|data> */
    bool overflows;
} rows[] = {
    {"LF", "data: a\n\ndata: b\n\n", "<||a><||b>"},
    {"CRLF", "data: a\r\ndata: b\r\n\r\n", "<||a\nb>"},
    {"CR", "data: a\r\rdata: b\r\r", "<||a><||b>"},
    {"only one space is dropped", "data:a\n\ndata:  b\n\n", "<||a><|| b>"},
    {"a name lasts for one event", "event: e\ndata: a\n\ndata: b\n\n", "<e||a><||b>"},
    {"an id lasts until the next", "id: 7\ndata: a\n\ndata: b\n\n", "<|7|a><|7|b>"},
    {"comments and unknown fields", ": hi\nretry: 5\ndatum: x\n\ndata: a: b\n\n", "<||a: b>"},
    {"a name without data is no event", "event: e\n\ndata: a\n\n", "<||a>"},
    {"a field without a colon", "data\n\n", "<||>"},
    {"a byte order mark", "\uFEFFdata: 東京\n\n", "<||東京>"},
    {"no blank line at the end", "data: a\n", "<||a>"},
    {"no line end at the end", "data: a", "<||a>"},
    {"a long line", "data: a\n\n:123456789012345678901234567890123\ndata: b\n\n", "<||a>", true},
    {"many short lines", "data:1234567890\ndata:1234567890\ndata:1234567890\n\n", "", true},
};

static void on_event(void *events, const struct sse_event *event)
{
    assert_int_equal(event->size, strlen(event->data));
    g_string_append_printf(events, "<%s|%s|%s>", event->name, event->id, event->data);
}

static void splits_the_same_at_every_step(void **state)
{
    const struct row *row = *state;
    size_t size = strlen(row->stream);
    for (size_t step = 1; step <= size; step++) {
        g_autoptr(GString) events = g_string_new(NULL);
        g_autoptr(Sse) sse = sse_create(EVENT_BYTES_MAX, on_event, events);
        bool fits = true;
        for (size_t at = 0; at < size; at += step)
            fits = sse_feed(sse, row->stream + at, MIN(step, size - at));
        sse_finish(sse);
        assert_string_equal(events->str, row->events);
        assert_int_equal(fits, !row->overflows);
    }
}

int main(void)
{
    return RUN_ROWS(rows, splits_the_same_at_every_step) != 0;
}
