/* arena.h - memory that is freed all at once. Like all allocation here, it aborts when memory
 * runs out: every process is built to be killed at any moment. */
#ifndef COMMON_BASE_ARENA_H
#define COMMON_BASE_ARENA_H
#include <glib.h>

typedef struct arena Arena;

struct arena *arena_create(void);
void arena_destroy(struct arena *arena);
/* Destroys it in steps, each of which frees that many allocations. True once it is gone. */
gboolean arena_destroy_some(struct arena *arena, size_t count);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_destroy)

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) G_GNUC_MALLOC;
#define arena_new(arena, type, count) ((type *)arena_alloc((arena), (count), sizeof(type)))

/* NULL stays NULL. */
char *arena_text(struct arena *arena, const char *text);
/* A copy with a NUL after it. */
char *arena_bytes(struct arena *arena, const void *bytes, size_t size);
char *arena_printf(struct arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Takes memory from g_malloc, and returns it. */
void *arena_adopt(struct arena *arena, void *memory);
/* Takes over the memory of another arena, and destroys that one. */
void arena_merge(struct arena *arena, struct arena *other);
#endif
