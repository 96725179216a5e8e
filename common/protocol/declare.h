/* declare.h - include this, then a .def file, to get its enums and structs.
 *
 * A .def file is made of:
 *   CHOICES(name, NONE_VALUE, CHOICE(VALUE, "wire name")...)   enum name, and name_names[]
 *   SHAPE(name, fields...)                                     struct name, struct name_list,
 *                                                              and name_shape()
 * Each field is one of the macros below; shape.h explains their kinds and `presence`, and
 * names.h how a field's name in C can differ from its name on the wire. */
#include "common/protocol/names.h"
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

#define TEXT(name, presence) const char *C_NAME(name);
#define JSON(name, presence) const char *C_NAME(name);
#define BYTES(name, presence) struct bytes C_NAME(name);
#define INT(name, presence) int64_t C_NAME(name);
#define BOOL(name, presence) bool C_NAME(name);
#define MAYBE_INT(name, presence) struct maybe_int C_NAME(name);
#define MAYBE_REAL(name, presence) struct maybe_real C_NAME(name);
#define ONE_OF(type, name, presence) enum type C_NAME(name);
#define STRUCT(type, name, presence) const struct type *C_NAME(name);
#define LIST(type, name, presence) struct type##_list C_NAME(name);
#define TEXTS(name, presence) struct texts C_NAME(name);
#define BYTES_LIST(name, presence) struct bytes_list C_NAME(name);
