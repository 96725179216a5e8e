/* A row is ROW_MARK, its first seq in 8 bytes, and then pieces. A piece starts with 4 bytes that
 * hold its kind and the size of what it stands for. Numbers are little-endian. */
#include "broker/store/record_row.h"

#include <string.h>

#include "common/protocol/blob.h"
#include "common/protocol/packed.h"

/* No msgpack value starts with this byte. */
#define ROW_MARK 0xc1
#define KIND_BITS 2
/* A reference to a shorter text would save next to nothing. */
#define TEXT_BYTES_MIN 32
/* A text is compared with this many before it, so that adding a record takes linear time. */
#define TEXTS_COMPARED 64
/* A reader that wants one record gets its whole row, so rows are kept to about a page of history.
 * Past that, a row takes only small records and those that repeat its texts. */
#define ROW_RECORDS_MAX 64
#define SMALL_RECORD_BYTES KIB

static const char shared_field[] = "pipeline";

enum piece_kind {
    PIECE_BYTES,  /* the bytes follow */
    PIECE_LAST,   /* the same, and they end the record */
    PIECE_REPEAT, /* their offset in the row follows, in 4 bytes */
    PIECE_BLOB,   /* their hash follows */
};

struct span {
    size_t offset, size;
};

void record_row_init(struct record_row *row)
{
    *row = (struct record_row){g_string_new(NULL),
                               .texts = g_array_new(FALSE, FALSE, sizeof(struct span))};
}

void record_row_clear(struct record_row *row)
{
    g_string_free(row->body, TRUE);
    g_array_unref(row->texts);
}

void record_row_reset(struct record_row *row)
{
    g_string_truncate(row->body, 0);
    g_array_set_size(row->texts, 0);
}

static void add_number(GString *body, uint64_t number, size_t width)
{
    uint64_t little = GUINT64_TO_LE(number);
    g_string_append_len(body, (const char *)&little, (gssize)width);
}

static void add_head(GString *body, enum piece_kind kind, size_t size)
{
    add_number(body, size << KIND_BITS | kind, sizeof(uint32_t));
}

static void add_bytes(GString *body, enum piece_kind kind, const char *from, const char *to)
{
    add_head(body, kind, (size_t)(to - from));
    g_string_append_len(body, from, to - from);
}

static const struct span *find_text(const struct record_row *row, struct bytes text)
{
    guint count = row->texts->len;
    for (guint i = count; i > 0 && count - i < TEXTS_COMPARED; i--) {
        const struct span *span = &g_array_index(row->texts, struct span, i - 1);
        if (span->size == text.size &&
            memcmp(row->body->str + span->offset, text.data, text.size) == 0)
            return span;
    }
    return NULL;
}

static bool repeats_a_text(const struct record_row *row, struct bytes record)
{
    for (struct bytes text; packed_next_text(&record, SMALL_RECORD_BYTES, &text);)
        if (find_text(row, text))
            return true;
    return false;
}

static bool has_room(const struct record_row *row, struct bytes record)
{
    return row->last_seq - row->first_seq + 1 < ROW_RECORDS_MAX &&
           (row->body->len < PAGE_BYTES || record.size <= 2 * SMALL_RECORD_BYTES ||
            repeats_a_text(row, record));
}

/* The value that follows the text, if the text is the name of the shared field. */
static struct bytes shared_value(struct bytes text, struct bytes rest)
{
    if (text.size != strlen(shared_field) || memcmp(text.data, shared_field, text.size) != 0)
        return (struct bytes){0};
    size_t size = packed_value_size(rest);
    return (struct bytes){rest.data, size > BLOB_HASH_LENGTH ? size : 0};
}

static void add_pieces(struct record_row *row, struct bytes record, const struct row_blobs *blobs)
{
    GString *body = row->body;
    const char *unwritten = record.data;
    struct bytes rest = record, text;
    while (packed_next_text(&rest, strlen(shared_field), &text)) {
        struct bytes shared = shared_value(text, rest);
        if (shared.size) {
            add_bytes(body, PIECE_BYTES, unwritten, shared.data);
            add_head(body, PIECE_BLOB, shared.size);
            g_string_append(body, blobs->put(blobs->context, shared, row->run_number));
            rest = (struct bytes){(const char *)rest.data + shared.size, rest.size - shared.size};
        } else if (text.size < TEXT_BYTES_MIN) {
            continue;
        } else {
            const struct span *earlier = find_text(row, text);
            add_bytes(body, PIECE_BYTES, unwritten, earlier ? text.data : rest.data);
            if (earlier) {
                add_head(body, PIECE_REPEAT, text.size);
                add_number(body, earlier->offset, sizeof(uint32_t));
            } else {
                struct span span = {body->len - text.size, text.size};
                g_array_append_val(row->texts, span);
            }
        }
        unwritten = rest.data;
    }
    add_bytes(body, PIECE_LAST, unwritten, (const char *)record.data + record.size);
}

bool record_row_add(struct record_row *row, int64_t seq, int64_t run_number, struct bytes record,
                    const struct row_blobs *blobs)
{
    if (!row->body->len) {
        row->run_number = run_number;
        row->first_seq = seq;
        add_number(row->body, ROW_MARK, 1);
        add_number(row->body, (uint64_t)seq, sizeof(uint64_t));
    } else if (run_number != row->run_number || seq != row->last_seq + 1 ||
               !has_room(row, record)) {
        return false;
    }
    row->last_seq = seq;
    add_pieces(row, record, blobs);
    return true;
}

struct reader {
    struct bytes body;
    size_t offset;
    const struct row_blobs *blobs;
};

/* NULL if the row has too few bytes left. */
static const char *take(struct reader *reader, size_t size)
{
    if (size > reader->body.size - reader->offset)
        return NULL;
    reader->offset += size;
    return (const char *)reader->body.data + reader->offset - size;
}

static bool take_number(struct reader *reader, size_t width, uint64_t *number)
{
    const char *bytes = take(reader, width);
    uint64_t little = 0;
    if (bytes)
        memcpy(&little, bytes, width);
    *number = GUINT64_FROM_LE(little);
    return bytes != NULL;
}

/* What a piece stands for, or NULL if it is damaged. */
static const char *take_content(struct reader *reader, enum piece_kind kind, size_t size)
{
    if (kind == PIECE_REPEAT) {
        uint64_t offset;
        return take_number(reader, sizeof(uint32_t), &offset) && offset + size <= reader->offset
                   ? (const char *)reader->body.data + offset
                   : NULL;
    }
    if (kind != PIECE_BLOB)
        return take(reader, size);
    const char *stored = take(reader, BLOB_HASH_LENGTH);
    char hash[BLOB_HASH_LENGTH + 1] = "";
    if (stored)
        memcpy(hash, stored, BLOB_HASH_LENGTH);
    if (!blob_hash_is_valid(hash))
        return NULL;
    struct bytes content =
        reader->blobs->get(reader->blobs->context, &(struct blob){hash, (int64_t)size});
    return content.size == size ? content.data : NULL;
}

/* A record of several pieces is put together in `joined`. */
static bool take_record(struct reader *reader, GString *joined, struct bytes *record)
{
    g_string_truncate(joined, 0);
    for (uint64_t head; take_number(reader, sizeof(uint32_t), &head);) {
        enum piece_kind kind = head & ((1 << KIND_BITS) - 1);
        size_t size = head >> KIND_BITS;
        const char *content = take_content(reader, kind, size);
        if (!content || joined->len + size > MESSAGE_BYTES_MAX)
            break;
        *record = (struct bytes){content, size};
        if (kind != PIECE_LAST || joined->len)
            *record = bytes_of(g_string_append_len(joined, content, (gssize)size));
        if (kind == PIECE_LAST)
            return true;
    }
    return false;
}

bool record_row_read(struct bytes body, int64_t after_seq, const struct row_blobs *blobs,
                     bytes_visitor *visit, void *context)
{
    struct reader reader = {body, 0, blobs};
    uint64_t mark, seq;
    if (!take_number(&reader, 1, &mark) || mark != ROW_MARK ||
        !take_number(&reader, sizeof seq, &seq))
        return visit(context, body);
    g_autoptr(GString) joined = g_string_new(NULL);
    for (struct bytes record; reader.offset < body.size; seq++) {
        if (!take_record(&reader, joined, &record))
            return visit(context, (struct bytes){"", 0});
        if ((int64_t)seq > after_seq && !visit(context, record))
            return false;
    }
    return true;
}
