/* Server-sent events: the cuts between reads change nothing, no event passes the limit, and events
 * that are written out again read the same. */
#include "actors/net/sse.h"
#include "tests/fuzz/fuzz.h"

#define SMALL_LIMIT_BYTES 48

struct reading {
    size_t event_bytes_max;
    GString *rewritten; /* the events so far, as a stream */
};

static void on_event(void *context, const struct sse_event *event)
{
    struct reading *reading = context;
    REQUIRE(event->size <= reading->event_bytes_max && event->data[event->size] == '\0');
    REQUIRE(!strpbrk(event->name, "\r\n") && !strpbrk(event->id, "\r\n"));
    REQUIRE(!memchr(event->data, '\r', event->size));
    g_string_append_printf(reading->rewritten, "event: %s\nid: %s\ndata: ", event->name, event->id);
    for (size_t i = 0; i < event->size; i++) {
        g_string_append_c(reading->rewritten, event->data[i]);
        if (event->data[i] == '\n')
            g_string_append(reading->rewritten, "data: ");
    }
    g_string_append(reading->rewritten, "\n\n");
}

/* False if the stream passed the limit. */
static bool read_stream(struct bytes_list pieces, size_t event_bytes_max, GString *rewritten)
{
    struct reading reading = {event_bytes_max, rewritten};
    g_autoptr(Sse) sse = sse_create(event_bytes_max, on_event, &reading);
    bool fits = true;
    EACH (piece, pieces) {
        bool still_fits = sse_feed(sse, piece->data, piece->size);
        REQUIRE(fits || !still_fits);
        fits = still_fits;
    }
    sse_finish(sse);
    return fits;
}

static void check_stream(struct bytes input, size_t event_bytes_max, struct arena *arena)
{
    g_autoptr(GString) whole = g_string_new(NULL);
    g_autoptr(GString) cut = g_string_new(NULL);
    g_autoptr(GString) again = g_string_new(NULL);
    bool fits = read_stream((struct bytes_list){&input, 1}, event_bytes_max, whole);
    REQUIRE(fits || input.size > event_bytes_max);
    REQUIRE(read_stream(fuzz_pieces(input, arena), event_bytes_max, cut) == fits);
    REQUIRE(g_string_equal(whole, cut));
    read_stream((struct bytes_list){&(struct bytes){whole->str, whole->len}, 1}, SIZE_MAX, again);
    REQUIRE(g_string_equal(whole, again));
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    check_stream(input, SMALL_LIMIT_BYTES, arena);
    check_stream(input, input.size, arena);
}
