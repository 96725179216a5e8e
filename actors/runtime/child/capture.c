#include "actors/runtime/child/capture.h"

#include "common/base/limits.h"
#include "common/base/text.h"

/* This much is kept beyond each cut and never shown, so that a secret which straddles the cut is
 * still recognised. */
#define MARGIN_BYTES (4 * KIB)
#define CONTINUATION_BYTES_MAX 3

struct capture {
    size_t head_bytes, tail_bytes;
    size_t total;
    /* The head and its margin, then the latest bytes: at least the tail and its margin. */
    GString *kept;
};

struct capture *capture_create(size_t bytes_max)
{
    struct capture *capture = g_new0(struct capture, 1);
    capture->tail_bytes = bytes_max / 2;
    capture->head_bytes = bytes_max - capture->tail_bytes;
    capture->kept = g_string_new(NULL);
    return capture;
}

void capture_destroy(struct capture *capture)
{
    if (capture)
        g_string_free(capture->kept, TRUE);
    g_free(capture);
}

void capture_append(struct capture *capture, const void *bytes, size_t size)
{
    size_t head_room = capture->head_bytes + MARGIN_BYTES;
    size_t tail_room = capture->tail_bytes + MARGIN_BYTES;
    GString *kept = capture->kept;
    for (size_t done = 0, piece = 0; done < size; done += piece) {
        piece = MIN(size - done, tail_room);
        g_string_append_len(kept, (const char *)bytes + done, (gssize)piece);
        /* The tail slides only once it has doubled, so each byte moves at most once. */
        size_t latest = kept->len - MIN(kept->len, head_room);
        if (latest / 2 >= tail_room)
            g_string_erase(kept, (gssize)head_room, (gssize)(latest - tail_room));
    }
    capture->total += size;
}

size_t capture_total(const struct capture *capture)
{
    return capture->total;
}

static bool is_inside_character(struct bytes part, size_t at)
{
    return at < part.size && (((const unsigned char *)part.data)[at] & 0xC0) == 0x80;
}

static void append_ends(const struct capture *capture, const struct secrets *secrets, GString *out)
{
    const GString *kept = capture->kept;
    struct bytes head = {kept->str, MIN(kept->len, capture->head_bytes + MARGIN_BYTES)};
    size_t tail_size = MIN(kept->len, capture->tail_bytes + MARGIN_BYTES);
    struct bytes tail = {kept->str + kept->len - tail_size, tail_size};

    /* A secret longer than the margin widens it, at the expense of what is shown. */
    size_t widening = MAX(secrets_longest_bytes(secrets), MARGIN_BYTES) - MARGIN_BYTES;
    size_t head_end = capture->head_bytes - MIN(capture->head_bytes, widening);
    size_t tail_start = tail.size - capture->tail_bytes + MIN(capture->tail_bytes, widening);
    for (int i = 0; i < CONTINUATION_BYTES_MAX; i++) {
        head_end -= head_end > 0 && is_inside_character(head, head_end);
        tail_start += is_inside_character(tail, tail_start);
    }

    size_t left_out = capture->total - head_end - (tail.size - tail_start);
    secrets_redact_part(secrets, head, 0, head_end, out);
    g_string_append_printf(out, "\n[%zu byte%s left out]\n", left_out, left_out == 1 ? "" : "s");
    secrets_redact_part(secrets, tail, tail_start, tail.size, out);
}

char *capture_text(const struct capture *capture, const struct secrets *secrets)
{
    const GString *kept = capture->kept;
    g_autoptr(GString) out = g_string_new(NULL);
    if (capture->total <= capture->head_bytes + capture->tail_bytes)
        secrets_redact_part(secrets, (struct bytes){kept->str, kept->len}, 0, kept->len, out);
    else
        append_ends(capture, secrets, out);
    return text_from_bytes(out->str, out->len);
}
