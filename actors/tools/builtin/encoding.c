#include "actors/tools/builtin/encoding.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define SAMPLE_BYTES_MAX 1024
#define SAMPLE_UNITS_MIN 4

struct encoding {
    const char *name, *mark;
    size_t unit_bytes;
    bool is_big_endian;
};

/* Without a byte order mark, only text that is mostly ASCII can be told from binary data. */
static bool is_mostly_ascii(const struct encoding *encoding, const unsigned char *bytes,
                            size_t size)
{
    size_t units = size / encoding->unit_bytes, ascii = 0;
    for (size_t n = 0; n < units; n++, bytes += encoding->unit_bytes) {
        guint32 unit = 0;
        for (size_t i = 0; i < encoding->unit_bytes; i++)
            unit = unit << 8 | bytes[encoding->is_big_endian ? i : encoding->unit_bytes - 1 - i];
        if (unit < ' ' && !g_ascii_isspace(unit) && unit != '\033')
            return false;
        ascii += unit < 0x80;
    }
    return units >= SAMPLE_UNITS_MIN && 2 * ascii > units;
}

const char *wide_encoding_of(const char *bytes, size_t size)
{
    /* UTF-32 is first, because its little-endian mark starts with that of UTF-16. */
    static const struct encoding encodings[] = {{"UTF-32LE", "\xFF\xFE\0\0", 4, false},
                                                {"UTF-32BE", "\0\0\xFE\xFF", 4, true},
                                                {"UTF-16LE", "\xFF\xFE", 2, false},
                                                {"UTF-16BE", "\xFE\xFF", 2, true}};
    size = MIN(size, SAMPLE_BYTES_MAX);
    for (const struct encoding *at = encodings; at < encodings + G_N_ELEMENTS(encodings); at++)
        if ((size >= at->unit_bytes && memcmp(bytes, at->mark, at->unit_bytes) == 0) ||
            is_mostly_ascii(at, (const unsigned char *)bytes, size))
            return at->name;
    return NULL;
}
