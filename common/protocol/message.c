#include "common/protocol/message.h"

#include "common/base/limits.h"
#include "common/base/sha256.h"

/* The two fields that every version of the protocol will keep, so that a mismatch can be told. */
struct preamble {
    int64_t v;
    int64_t id;
};
const struct shape *preamble_shape(void);
const struct shape *msg_shape(void);

#include "common/protocol/define.h"

#include "common/protocol/message.def"

// clang-format off
SHAPE(preamble, INT(v, REQUIRED) INT(id, OPTIONAL))
SHAPE(msg, ONE_OF(msg_type, type, REQUIRED) INT(id, OPTIONAL) TEXT(run, OPTIONAL)
           INT(lease, OPTIONAL) STRUCT(variables, variables, OPTIONAL))
// clang-format on

#define AS_NAME(type, name) #name,
#define AS_SHAPE(type, name) [type] = msg_##name##_shape,
#define AS_NO_SHAPE(type, name) [type] = shape_of_nothing,

const char *const msg_type_names[] = {NULL, MESSAGE_TYPES(AS_NAME, AS_NAME) NULL};

static const struct shape *(*const body_shapes[])(void) = {MESSAGE_TYPES(AS_SHAPE, AS_NO_SHAPE)};

void msg_parts(const struct msg *msg, struct part parts[MSG_PART_COUNT])
{
    static const struct preamble preamble = {.v = PROTOCOL_VERSION};
    parts[0] = (struct part){preamble_shape(), &preamble};
    parts[1] = (struct part){msg_shape(), msg};
    parts[2] = (struct part){body_shapes[msg->type](), &msg->refused};
}

void msg_pack(GString *out, const struct msg *msg)
{
    struct part parts[MSG_PART_COUNT];
    msg_parts(msg, parts);
    shape_pack(out, parts, MSG_PART_COUNT);
}

struct msg_digest msg_digest(const struct msg *msg, const char *salt)
{
    g_autoptr(GString) packed = g_string_append(g_string_sized_new(KIB), salt);
    msg_pack(packed, msg);
    struct msg_digest digest;
    g_strlcpy(digest.text, sha256_of(packed->str, packed->len).text, sizeof digest.text);
    return digest;
}

int msg_unpack(struct bytes bytes, struct msg *msg, struct arena *arena, struct error *err)
{
    return msg_unpack_sharing(bytes, NULL, msg, arena, err);
}

int msg_unpack_sharing(struct bytes bytes, const struct sharing *sharing, struct msg *msg,
                       struct arena *arena, struct error *err)
{
    *msg = (struct msg){0};
    struct preamble preamble;
    g_autoptr(Unpacked) map = unpacked_create(bytes, err);
    if (!map || unpacked_read(map, preamble_shape(), &preamble, arena, err) < 0)
        return error_set(err, "bad message: %s", err->text);
    unpacked_share(map, sharing);
    if (preamble.v != PROTOCOL_VERSION)
        error_set(err, "it is of protocol version %" G_GINT64_FORMAT ", not %d", preamble.v,
                  PROTOCOL_VERSION);
    else if (unpacked_read(map, msg_shape(), msg, arena, err) == 0 &&
             unpacked_read(map, body_shapes[msg->type](), &msg->refused, arena, err) == 0)
        return 0;
    msg->id = preamble.id;
    return error_set(err, "bad message: %s", err->text);
}
