#include "common/base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <string.h>

#define FIRST_CHUNK_BYTES 512
#define CHUNK_BYTES_MAX 8192

/* A block up to this size is cut from a chunk, which is much quicker than malloc. Under a sanitizer
 * each block is its own allocation, so that its bounds are seen. */
#ifdef TROUPE_SANITIZED
#define SMALL_BLOCK_BYTES_MAX 0
#else
#define SMALL_BLOCK_BYTES_MAX 384
#endif

/* One allocation to free. It lies in that allocation or in an older one, so the list can be freed
 * from the newest on. */
struct owned {
    struct owned *older;
    void *memory;
};

struct arena {
    struct owned self, *newest;
    char *unused; /* the rest of the latest chunk */
    size_t unused_bytes, chunk_bytes;
};

static size_t aligned(size_t size)
{
    return (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
}

struct arena *arena_create(void)
{
    struct arena *arena = g_malloc(FIRST_CHUNK_BYTES);
    size_t used = aligned(sizeof *arena);
    *arena = (struct arena){{NULL, arena},
                            &arena->self,
                            (char *)arena + used,
                            FIRST_CHUNK_BYTES - used,
                            FIRST_CHUNK_BYTES};
    return arena;
}

gboolean arena_destroy_some(struct arena *arena, size_t count)
{
    struct owned *at = arena->newest;
    for (struct owned *older; at && count; at = older, count--) {
        older = at->older;
        g_free(at->memory);
    }
    if (at)
        arena->newest = at;
    return !at;
}

void arena_destroy(struct arena *arena)
{
    if (arena)
        arena_destroy_some(arena, SIZE_MAX);
}

static void add_chunk(struct arena *arena)
{
    arena->chunk_bytes = MIN(2 * arena->chunk_bytes, CHUNK_BYTES_MAX);
    struct owned *chunk = g_malloc(arena->chunk_bytes);
    *chunk = (struct owned){arena->newest, chunk};
    arena->newest = chunk;
    arena->unused = (char *)chunk + aligned(sizeof *chunk);
    arena->unused_bytes = arena->chunk_bytes - aligned(sizeof *chunk);
}

static void *cut(struct arena *arena, size_t size)
{
    size = aligned(size);
    if (size > arena->unused_bytes)
        add_chunk(arena);
    arena->unused += size;
    arena->unused_bytes -= size;
    return arena->unused - size;
}

void *arena_adopt(struct arena *arena, void *memory)
{
    struct owned *owned = cut(arena, sizeof *owned);
    *owned = (struct owned){arena->newest, memory};
    arena->newest = owned;
    return memory;
}

void arena_merge(struct arena *arena, struct arena *other)
{
    other->self.older = arena->newest;
    arena->newest = other->newest;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    count = MAX(count, 1);
    if (!g_size_checked_mul(&bytes, count, size) || bytes > SMALL_BLOCK_BYTES_MAX)
        return arena_adopt(arena, g_malloc0_n(count, size));
    return memset(cut(arena, bytes), 0, bytes);
}

char *arena_text(struct arena *arena, const char *text)
{
    return text ? arena_bytes(arena, text, strlen(text)) : NULL;
}

char *arena_bytes(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = size + 1 > SMALL_BLOCK_BYTES_MAX ? arena_adopt(arena, g_malloc(size + 1))
                                                  : cut(arena, size + 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return arena_adopt(arena, text);
}
