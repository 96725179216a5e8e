/* No pixel is decoded here, so a file cannot cost more time or memory than its length. Each reader
 * follows the file's structure to its end, which finds the usual damage: a cut download. */
#include "common/media/media.h"

#include <string.h>
#include <zlib.h>

#include "common/base/text.h"
#include "common/protocol/blob.h"

#define PDF_TAIL_BYTES (4 * KIB)
#define CUT_SHORT "it is cut short"

/* Once a read has passed the end, `is_cut` is set and every read gives zeros. */
struct reader {
    const guint8 *at, *end;
    bool is_cut;
};

/* NULL past the end. */
static const guint8 *take(struct reader *reader, size_t count)
{
    reader->is_cut |= count > (size_t)(reader->end - reader->at);
    if (reader->is_cut)
        return NULL;
    reader->at += count;
    return reader->at - count;
}

static guint32 big_endian(struct reader *reader, size_t count)
{
    const guint8 *bytes = take(reader, count);
    guint32 value = 0;
    for (size_t i = 0; bytes && i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

static guint32 little_endian(struct reader *reader, size_t count)
{
    guint32 reversed = big_endian(reader, count) << (32 - 8 * count);
    return GUINT32_SWAP_LE_BE(reversed);
}

static bool is_tag(const guint8 *bytes, const char *tag)
{
    return bytes && memcmp(bytes, tag, strlen(tag)) == 0;
}

/* Each of these fills in an image's size, and returns what is wrong with the file, or NULL. */
typedef const char *format_reader(struct reader *file, struct attachment *attachment);

static const char *read_png(struct reader *file, struct attachment *image)
{
    bool has_pixels = false;
    for (take(file, 8);;) {
        size_t size = big_endian(file, 4);
        const guint8 *chunk = take(file, 4 + size);
        guint32 checksum = big_endian(file, 4);
        if (file->is_cut)
            return CUT_SHORT;
        /* A chunk whose name starts in lower case is optional, and viewers skip a damaged one. */
        if (!g_ascii_islower(chunk[0]) && checksum != crc32_z(0, chunk, 4 + size))
            return "a checksum in it is wrong";
        struct reader body = {chunk + 4, chunk + 4 + size};
        if (is_tag(chunk, "IHDR")) {
            if (image->width)
                return "it has two headers";
            image->width = big_endian(&body, 4);
            image->height = big_endian(&body, 4);
        }
        has_pixels |= is_tag(chunk, "IDAT");
        if (is_tag(chunk, "IEND"))
            return has_pixels ? NULL : "it has no pixels";
    }
}

static const char *read_jpeg(struct reader *file, struct attachment *image)
{
    enum { FRAME = 0xC0, TABLES = 0xC4, CODING = 0xCC, RESTART = 0xD0, END = 0xD9, SCAN = 0xDA };
    bool has_pixels = false;
    for (take(file, 2); !file->is_cut;) {
        /* Between markers lie the pixels, in which a zero follows each 0xFF. */
        guint32 marker = big_endian(file, 1);
        if (marker != 0xFF)
            continue;
        while (marker == 0xFF)
            marker = big_endian(file, 1);
        if (marker == END)
            return has_pixels ? NULL : "it has no pixels";
        if (marker < FRAME || (marker >= RESTART && marker < END))
            continue;
        size_t size = big_endian(file, 2);
        const guint8 *start = take(file, MAX(size, 2) - 2);
        has_pixels |= marker == SCAN;
        if (start && marker < RESTART && marker != TABLES && marker != CODING && !image->width) {
            struct reader frame = {start, file->at};
            take(&frame, 1);
            image->height = big_endian(&frame, 2);
            image->width = big_endian(&frame, 2);
        }
    }
    return CUT_SHORT;
}

static void skip_gif_palette(struct reader *file, guint32 flags)
{
    if (flags & 0x80)
        take(file, (size_t)6 << (flags & 7));
}

static const char *read_gif(struct reader *file, struct attachment *image)
{
    bool has_pixels = false;
    take(file, 6);
    image->width = little_endian(file, 2);
    image->height = little_endian(file, 2);
    skip_gif_palette(file, big_endian(file, 3) >> 16);
    for (guint32 block; (block = big_endian(file, 1)) != ';';) {
        if (block == ',') {
            /* Decoders enlarge the canvas for a frame that does not fit it. */
            int64_t right = little_endian(file, 2);
            int64_t bottom = little_endian(file, 2);
            right += little_endian(file, 2);
            bottom += little_endian(file, 2);
            image->width = MAX(image->width, right);
            image->height = MAX(image->height, bottom);
            skip_gif_palette(file, big_endian(file, 1));
            has_pixels = true;
        } else if (block != '!') {
            return file->is_cut ? CUT_SHORT : "it has a block of an unknown kind";
        }
        take(file, 1);
        for (size_t size; (size = big_endian(file, 1));)
            take(file, size);
    }
    return has_pixels ? NULL : "it has no pixels";
}

static const char *read_webp(struct reader *file, struct attachment *image)
{
    enum { SIDE_BITS = 14, SIDE_MASK = (1 << SIDE_BITS) - 1 };
    take(file, 4);
    size_t size = little_endian(file, 4);
    const guint8 *start = take(file, size);
    if (!start)
        return CUT_SHORT;
    struct reader body = {start, start + size};
    take(&body, 4);
    const guint8 *kind = take(&body, 8);
    if (is_tag(kind, "VP8X")) {
        take(&body, 4);
        image->width = little_endian(&body, 3) + 1;
        image->height = little_endian(&body, 3) + 1;
    } else if (is_tag(kind, "VP8L") && big_endian(&body, 1) == 0x2F) {
        guint32 sides = little_endian(&body, 4);
        image->width = (sides & SIDE_MASK) + 1;
        image->height = (sides >> SIDE_BITS & SIDE_MASK) + 1;
    } else if (is_tag(kind, "VP8 ") && take(&body, 3) && big_endian(&body, 3) == 0x9D012A) {
        image->width = little_endian(&body, 2) & SIDE_MASK;
        image->height = little_endian(&body, 2) & SIDE_MASK;
    }
    return body.is_cut ? CUT_SHORT : NULL;
}

static const char *read_pdf(struct reader *file, UNUSED struct attachment *document)
{
    size_t size = MIN((size_t)(file->end - file->at), PDF_TAIL_BYTES);
    const guint8 *table = memmem(file->end - size, size, "startxref", strlen("startxref"));
    bool ends = table && memmem(table, (size_t)(file->end - table), "%%EOF", strlen("%%EOF"));
    return ends ? NULL : CUT_SHORT;
}

static const struct format {
    const char *name;
    format_reader *read;
} formats[] = {[MEDIA_PNG] = {"PNG", read_png},
               [MEDIA_JPEG] = {"JPEG", read_jpeg},
               [MEDIA_GIF] = {"GIF", read_gif},
               [MEDIA_WEBP] = {"WebP", read_webp},
               [MEDIA_PDF] = {"PDF", read_pdf}};

enum media_type media_type_of(struct bytes content)
{
    const guint8 *start = content.size >= MEDIA_SIGNATURE_BYTES ? content.data : NULL;
    if (is_tag(start, "\x89PNG\r\n\x1a\n"))
        return MEDIA_PNG;
    if (is_tag(start, "\xFF\xD8\xFF"))
        return MEDIA_JPEG;
    if (is_tag(start, "GIF87a") || is_tag(start, "GIF89a"))
        return MEDIA_GIF;
    if (is_tag(start, "RIFF") && is_tag(start + 8, "WEBP"))
        return MEDIA_WEBP;
    return is_tag(start, "%PDF-") ? MEDIA_PDF : MEDIA_NONE;
}

static const char *name_from(const char *path, struct arena *arena)
{
    g_autofree char *last = g_path_get_basename(path);
    g_autofree char *text = text_from_bytes(last, strlen(last));
    char *name = arena_adopt(arena, text_line_for_terminal(text));
    name[text_fit(name, ATTACHMENT_NAME_BYTES_MAX)] = '\0';
    return name;
}

int media_inspect(const char *path, struct bytes content, struct media_file *file,
                  struct arena *arena, struct error *err)
{
    struct blob *blob = arena_new(arena, struct blob, 1);
    struct attachment attachment = {name_from(path, arena), media_type_of(content), blob};
    if (!attachment.media_type)
        return error_set(err, "%s is not a PNG, JPEG, GIF, WebP or PDF file", path);
    blob->size = (int64_t)content.size;
    if (attachment_check_size(&attachment, path, err) < 0)
        return -1;
    const struct format *format = &formats[attachment.media_type];
    struct reader reader = {content.data, (const guint8 *)content.data + content.size};
    const char *fault = format->read(&reader, &attachment);
    if (!fault && attachment.media_type != MEDIA_PDF && (!attachment.width || !attachment.height))
        fault = "it gives no width and height";
    if (fault)
        return error_set(err, "%s is a damaged %s file: %s", path, format->name, fault);
    if (attachment_check_size(&attachment, path, err) < 0)
        return -1;
    *blob = blob_of(content, arena);
    *file = (struct media_file){attachment, content};
    return 0;
}
