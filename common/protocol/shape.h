/* shape.h - a shape is the table that describes one C struct. It drives packing, unpacking with
 * validation, copying and the JSON rendering, so a field is declared once, in a .def file. */
#ifndef COMMON_PROTOCOL_SHAPE_H
#define COMMON_PROTOCOL_SHAPE_H
#include <stdbool.h>
#include <stdint.h>

#include "common/base/arena.h"
#include "common/base/error.h"

struct maybe_int {
    bool known;
    int64_t value;
};

struct maybe_real {
    bool known;
    double value;
};

struct bytes {
    const void *data;
    size_t size;
};

static inline struct maybe_int known_int(int64_t value)
{
    return (struct maybe_int){true, value};
}

static inline struct maybe_real known_real(double value)
{
    return (struct maybe_real){true, value};
}

/* Every list has this layout, whatever its items are. */
#define LIST_OF(type)                                                                              \
    {                                                                                              \
        type const *items;                                                                         \
        size_t count;                                                                              \
    }
struct any_list LIST_OF(void);
struct texts LIST_OF(const char *);
struct bytes_list LIST_OF(struct bytes);

/* Runs its statement with `item` pointing at each item of a list in turn. */
#define EACH(item, list)                                                                           \
    for (__typeof__(*(list).items) *item = (list).items;                                           \
         item && item < (list).items + (list).count; item++)

enum kind {
    KIND_TEXT,       /* const char * */
    KIND_JSON,       /* const char *: JSON text, which the JSON rendering shows as its value */
    KIND_BYTES,      /* struct bytes */
    KIND_INT,        /* int64_t, from 0 to SHAPE_INT_MAX */
    KIND_BOOL,       /* bool */
    KIND_MAYBE_INT,  /* struct maybe_int, for a number whose absence is not 0 */
    KIND_MAYBE_REAL, /* struct maybe_real */
    KIND_CHOICE,     /* an enum, sent as its name; 0 is "none" */
    KIND_STRUCT,     /* a pointer to a struct of another shape */
};

/* Exact in a double, and so in every JSON reader; sums of a few cannot overflow. */
#define SHAPE_INT_MAX ((int64_t)1 << 53)

enum presence {
    OPTIONAL, /* left out when it is zero, NULL or empty */
    REQUIRED, /* refused when it is missing */
    ALWAYS,   /* sent even when empty, as nil, 0, false or []; not refused when it is missing */
};

struct field {
    const char *name;
    size_t offset;
    enum presence presence;
    enum kind kind;
    bool is_list;                       /* of items of that kind; structs are held in place */
    const struct shape *(*shape)(void); /* KIND_STRUCT */
    const char *const *choices;         /* KIND_CHOICE: from index 1, ended by NULL */
};

struct shape {
    size_t size;
    const struct field *fields; /* ended by a field with no name */
};

const struct shape *shape_of_nothing(void);

/* A struct with its shape. Several of them can share one map. */
struct part {
    const struct shape *shape;
    const void *value;
};

/* Appends the parts to out, as one msgpack map. */
void shape_pack(GString *out, const struct part *parts, size_t part_count);
size_t shape_packed_size(const struct shape *shape, const void *value);

/* A map that has been checked for size and parsed, from which structs can be read. */
typedef struct unpacked Unpacked;

/* Borrows the bytes until it is destroyed. */
struct unpacked *unpacked_create(struct bytes bytes, struct error *err);
void unpacked_destroy(struct unpacked *unpacked);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unpacked, unpacked_destroy)

/* Lets a reader that meets the same large struct again and again unpack it only once. */
struct sharing {
    const struct shape *shape;
    /* The struct that these bytes hold, or NULL to have them read into the arena as usual. */
    const void *(*find)(void *context, struct bytes packed);
    void *context;
};
/* For the reads that follow. `sharing` may be NULL. */
void unpacked_share(struct unpacked *unpacked, const struct sharing *sharing);

/* Fills the struct at value, ignoring unknown fields. What it points to is put in the arena. */
int unpacked_read(const struct unpacked *unpacked, const struct shape *shape, void *value,
                  struct arena *arena, struct error *err);

/* Parses and reads a map that holds one struct. */
static inline int shape_unpack(struct bytes bytes, const struct shape *shape, void *value,
                               struct arena *arena, struct error *err)
{
    g_autoptr(Unpacked) map = unpacked_create(bytes, err);
    return map ? unpacked_read(map, shape, value, arena, err) : -1;
}

static inline struct bytes bytes_of(const GString *buffer)
{
    return (struct bytes){buffer->str, buffer->len};
}

/* A deep copy, in the arena. NULL stays NULL. */
void *shape_copy(struct arena *arena, const struct shape *shape, const void *value);
#define COPY(arena, type, value) ((struct type *)shape_copy((arena), type##_shape(), (value)))

/* These three are for the modules that walk a shape. A slot is the address of a field's value
 * within its struct. field_to_send returns the slot, or NULL if the field is to be left out. */
const void *field_to_send(const struct field *field, const void *value);
bool field_is_nil(const struct field *field, const void *slot);
size_t field_item_size(const struct field *field);
#endif
