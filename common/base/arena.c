#include "common/base/arena.h"

#include <string.h>

/* Each block is its own allocation, so that sanitizers see its bounds. */
struct arena {
    GPtrArray *blocks;
};

struct arena *arena_create(void)
{
    struct arena *arena = g_new(struct arena, 1);
    arena->blocks = g_ptr_array_new_with_free_func(g_free);
    return arena;
}

void arena_destroy(struct arena *arena)
{
    if (!arena)
        return;
    g_ptr_array_unref(arena->blocks);
    g_free(arena);
}

void *arena_adopt(struct arena *arena, void *memory)
{
    g_ptr_array_add(arena->blocks, memory);
    return memory;
}

void arena_merge(struct arena *arena, struct arena *other)
{
    g_ptr_array_extend_and_steal(arena->blocks, other->blocks);
    g_free(other);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    return arena_adopt(arena, g_malloc0_n(MAX(count, 1), size));
}

char *arena_text(struct arena *arena, const char *text)
{
    return text ? arena_adopt(arena, g_strdup(text)) : NULL;
}

char *arena_bytes(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = g_malloc(size + 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return arena_adopt(arena, copy);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return arena_adopt(arena, text);
}
