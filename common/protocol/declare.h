/* declare.h - include this, then a .def file, to get its enums and structs.
 *
 * A .def file is made of:
 *   CHOICES(name, NONE_VALUE, CHOICE(VALUE, "wire name")...)   enum name, and name_names[]
 *   SHAPE(name, fields...)                                     struct name, struct name_list,
 *                                                              and name_shape()
 * Each field is one of the macros below; shape.h explains their kinds and `presence`. */
#include "common/protocol/shape.h"
#include "common/protocol/undefine.h"

#define CHOICES(name, none, ...)                                                                   \
    enum name { none, __VA_ARGS__ };                                                               \
    extern const char *const name##_names[];
#define CHOICE(value, wire_name) value,
#define SHAPE(name, ...)                                                                           \
    struct name;                                                                                   \
    struct name##_list LIST_OF(struct name);                                                       \
    struct name {                                                                                  \
        __VA_ARGS__                                                                                \
    };                                                                                             \
    const struct shape *name##_shape(void);

#define TEXT(name, presence) const char *name;
#define JSON(name, presence) const char *name;
#define INT(name, presence) int64_t name;
#define BOOL(name, presence) bool name;
#define MAYBE_INT(name, presence) struct maybe_int name;
#define MAYBE_REAL(name, presence) struct maybe_real name;
#define ONE_OF(type, name, presence) enum type name;
#define STRUCT(type, name, presence) const struct type *name;
#define LIST(type, name, presence) struct type##_list name;
#define TEXTS(name, presence) struct texts name;
#define BYTES_LIST(name, presence) struct bytes_list name;
