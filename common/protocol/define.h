/* define.h - include this, then a .def file, in one source file to get its tables. */
#include <stddef.h>

#include "common/protocol/names.h"
#include "common/protocol/undefine.h"

#define CHOICES(name, none, ...) const char *const name##_names[] = {NULL, __VA_ARGS__ NULL};
#define CHOICE(value, wire_name) wire_name,
#define SHAPE(name, ...)                                                                           \
    const struct shape *name##_shape(void)                                                         \
    {                                                                                              \
        typedef struct name self;                                                                  \
        static const struct field fields[] = {__VA_ARGS__{0}};                                     \
        static const struct shape shape = {sizeof(self), fields};                                  \
        return &shape;                                                                             \
    }

/* `names` is in parentheses, because a RENAMED pair has a comma in it. */
#define FIELD(names, presence, ...)                                                                \
    {WIRE_NAME names, offsetof(self, C_NAME names), presence, __VA_ARGS__},
#define TEXT(name, presence) FIELD((name), presence, KIND_TEXT)
#define JSON(name, presence) FIELD((name), presence, KIND_JSON)
#define INT(name, presence) FIELD((name), presence, KIND_INT)
#define BOOL(name, presence) FIELD((name), presence, KIND_BOOL)
#define MAYBE_INT(name, presence) FIELD((name), presence, KIND_MAYBE_INT)
#define MAYBE_REAL(name, presence) FIELD((name), presence, KIND_MAYBE_REAL)
#define ONE_OF(type, name, presence) FIELD((name), presence, KIND_CHOICE, .choices = type##_names)
#define STRUCT(type, name, presence) FIELD((name), presence, KIND_STRUCT, .shape = type##_shape)
#define LIST(type, name, presence) FIELD((name), presence, KIND_STRUCT, true, type##_shape)
#define TEXTS(name, presence) FIELD((name), presence, KIND_TEXT, true)
#define BYTES(name, presence) FIELD((name), presence, KIND_BYTES, false)
#define BYTES_LIST(name, presence) FIELD((name), presence, KIND_BYTES, true)
