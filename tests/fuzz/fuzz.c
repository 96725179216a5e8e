#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/text.h"

#define PIECES_MAX 256
#define PIECE_BYTES_MAX 64

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    json_object_seed(1);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Arena) arena = arena_create();
    fuzz_one((struct bytes){data, size}, arena);
    return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

bool is_text(const char *text)
{
    return text && g_utf8_validate(text, -1, NULL);
}

bool is_safe_line(const char *text)
{
    if (!is_text(text) || !*text)
        return false;
    for (; *text; text = g_utf8_next_char(text))
        if (g_unichar_iscntrl(g_utf8_get_char(text)))
            return false;
    return true;
}

char *fuzz_text(struct bytes input, struct arena *arena)
{
    return arena_adopt(arena, text_from_bytes(input.data, input.size));
}

guint32 fuzz_hash(struct bytes input)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(input.data, input.size);
    return g_bytes_hash(bytes);
}

struct bytes_list fuzz_pieces(struct bytes input, struct arena *arena)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(fuzz_hash(input));
    size_t longest = (size_t)g_rand_int_range(random, 1, PIECE_BYTES_MAX) + input.size / PIECES_MAX;
    struct bytes *pieces = arena_new(arena, struct bytes, PIECES_MAX);
    size_t count = 0;
    for (size_t at = 0; at < input.size; at += pieces[count++].size) {
        size_t wanted = count + 1 == PIECES_MAX ? SIZE_MAX : 1 + g_rand_int(random) % longest;
        size_t size = MIN(wanted, input.size - at);
        void *copy = g_memdup2((const char *)input.data + at, size);
        pieces[count] = (struct bytes){arena_adopt(arena, copy), size};
    }
    return (struct bytes_list){pieces, count};
}

const char *fuzz_file(struct bytes bytes, int *fd, struct arena *arena)
{
    *fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(*fd >= 0 && write(*fd, bytes.data, bytes.size) == (ssize_t)bytes.size);
    return arena_printf(arena, "/proc/self/fd/%d", *fd);
}

void require_round_trip(const struct shape *shape, const void *value, struct arena *arena)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    shape_pack(packed, &(struct part){shape, value}, 1);
    REQUIRE(packed->len == shape_packed_size(shape, value));

    struct error err;
    void *read = arena_alloc(arena, 1, shape->size);
    g_autoptr(Unpacked) map = unpacked_create((struct bytes){packed->str, packed->len}, &err);
    if (!map || unpacked_read(map, shape, read, arena, &err) < 0)
        fuzz_fail(__FILE__, __LINE__, err.text);
    json_auto_t *before = shape_to_json(shape, value);
    json_auto_t *after = shape_to_json(shape, read);
    REQUIRE(json_equal(before, after));
}
