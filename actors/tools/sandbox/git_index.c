#include "actors/tools/sandbox/git_index.h"

#include <stdint.h>
#include <string.h>

#define HEADER_BYTES 12
#define STAT_BYTES 40
#define MTIME_OFFSET 8
#define SIZE_OFFSET 36
/* In the first byte of an entry's flags. */
#define ASSUME_UNCHANGED 0x80
#define HAS_MORE_FLAGS 0x40
#define NAME_LENGTH_MAX 0xFFF

struct reader {
    const uint8_t *bytes;
    size_t at, end, hash_bytes;
    uint32_t version;
    GString *name;
};

static uint32_t big_endian(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

/* In version 4 a name starts with how many bytes to cut from the previous name. */
static bool cut_previous_name(struct reader *reader)
{
    for (size_t cut = 0; reader->at < reader->end && cut <= reader->name->len;) {
        uint8_t byte = reader->bytes[reader->at++];
        cut = cut << 7 | (byte & 0x7F);
        if (!(byte & 0x80) && cut <= reader->name->len)
            return g_string_truncate(reader->name, reader->name->len - cut);
        cut++;
    }
    return false;
}

/* Sets the reader's name. Returns the offset of the entry's flags, or 0 if it is malformed. */
static size_t read_entry(struct reader *reader)
{
    size_t start = reader->at, flags = start + STAT_BYTES + reader->hash_bytes;
    if (flags + 4 > reader->end)
        return 0;
    reader->at = flags + (reader->bytes[flags] & HAS_MORE_FLAGS ? 4 : 2);
    if (reader->version < 4)
        g_string_truncate(reader->name, 0);
    else if (!cut_previous_name(reader))
        return 0;
    const char *name = (const char *)reader->bytes + reader->at;
    size_t length = strnlen(name, reader->end - reader->at);
    g_string_append_len(reader->name, name, (gssize)length);
    reader->at += length + 1;
    if (reader->version < 4)
        reader->at = start + (reader->at - start + 7) / 8 * 8;
    size_t stated = (reader->bytes[flags] & 0x0FU) << 8 | reader->bytes[flags + 1];
    return reader->at <= reader->end && stated == MIN(reader->name->len, NAME_LENGTH_MAX) ? flags
                                                                                          : 0;
}

/* Collects the offsets of flags to set, and of sizes to clear. False if the entries do not fit a
 * hash of this size. */
static bool find_flags(const GString *index, size_t hash_bytes, const struct index_edit *edit,
                       GArray *found, GArray *sizes_to_clear)
{
    if (index->len < HEADER_BYTES + hash_bytes || memcmp(index->str, "DIRC", 4) != 0)
        return false;
    const uint8_t *bytes = (const uint8_t *)index->str;
    g_autoptr(GString) name = g_string_new(NULL);
    struct reader reader = {bytes,      HEADER_BYTES,          index->len - hash_bytes,
                            hash_bytes, big_endian(bytes + 4), name};
    for (uint32_t left = big_endian(bytes + 8); left > 0; left--) {
        size_t start = reader.at, size = start + SIZE_OFFSET, flags = read_entry(&reader);
        if (!flags)
            return false;
        if (name->len >= NAME_LENGTH_MAX)
            continue;
        if ((edit->visible && !g_str_has_prefix(name->str, edit->visible)) ||
            g_hash_table_contains(edit->unchanged, name->str))
            g_array_append_val(found, flags);
        else if (big_endian(bytes + start + MTIME_OFFSET) == (uint32_t)edit->written &&
                 edit->may_have_changed(edit->context, name->str))
            g_array_append_val(sizes_to_clear, size);
    }
    return true;
}

bool git_index_edit(GString *index, const struct index_edit *edit)
{
    /* The index does not say which hash its repository uses. */
    static const GChecksumType hashes[] = {G_CHECKSUM_SHA1, G_CHECKSUM_SHA256};
    for (size_t i = 0; i < G_N_ELEMENTS(hashes); i++) {
        size_t hash_bytes = (size_t)g_checksum_type_get_length(hashes[i]);
        g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(size_t));
        g_autoptr(GArray) sizes_to_clear = g_array_new(FALSE, FALSE, sizeof(size_t));
        if (!find_flags(index, hash_bytes, edit, found, sizes_to_clear) || found->len == 0)
            continue;
        uint8_t *bytes = (uint8_t *)index->str;
        for (unsigned n = 0; n < found->len; n++)
            bytes[g_array_index(found, size_t, n)] |= ASSUME_UNCHANGED;
        for (unsigned n = 0; n < sizes_to_clear->len; n++)
            memset(bytes + g_array_index(sizes_to_clear, size_t, n), 0, sizeof(uint32_t));
        g_autoptr(GChecksum) checksum = g_checksum_new(hashes[i]);
        g_checksum_update(checksum, bytes, (gssize)(index->len - hash_bytes));
        g_checksum_get_digest(checksum, bytes + index->len - hash_bytes, &hash_bytes);
        return true;
    }
    return false;
}
