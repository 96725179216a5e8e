#include "common/protocol/record.h"

const struct shape *record_shape(void);

#include "common/protocol/define.h"

#include "common/protocol/record.def"

// clang-format off
SHAPE(record, INT(seq, REQUIRED) INT(run_seq, REQUIRED) INT(time, REQUIRED) TEXT(run, REQUIRED)
              ONE_OF(record_type, type, REQUIRED) TEXT(agent, OPTIONAL) TEXT(activation, OPTIONAL)
              INT(pid, OPTIONAL) INT(turn, OPTIONAL) INT(lease, OPTIONAL) INT(report, OPTIONAL)
              INT(origin, OPTIONAL))
// clang-format on

#define AS_NAME(type, name, shape) WIRE_NAME(name),
#define AS_BARE_NAME(type, name) WIRE_NAME(name),
#define AS_SHAPE(type, name, shape) [type] = shape##_shape,
#define AS_NO_SHAPE(type, name) [type] = shape_of_nothing,

const char *const record_type_names[] = {NULL, RECORD_TYPES(AS_NAME, AS_BARE_NAME) NULL};

static const struct shape *(*const body_shapes[])(void) = {RECORD_TYPES(AS_SHAPE, AS_NO_SHAPE)};

void record_parts(const struct record *record, struct part parts[RECORD_PART_COUNT])
{
    parts[0] = (struct part){record_shape(), record};
    parts[1] = (struct part){body_shapes[record->type](), &record->run_started};
}

void record_pack(GString *out, const struct record *record)
{
    struct part parts[RECORD_PART_COUNT];
    record_parts(record, parts);
    shape_pack(out, parts, RECORD_PART_COUNT);
}

int record_unpack(struct bytes bytes, struct record *record, struct arena *arena, struct error *err)
{
    return record_unpack_sharing(bytes, NULL, record, arena, err);
}

int record_unpack_sharing(struct bytes bytes, const struct sharing *sharing, struct record *record,
                          struct arena *arena, struct error *err)
{
    g_autoptr(Unpacked) map = unpacked_create(bytes, err);
    if (map)
        unpacked_share(map, sharing);
    if (!map || unpacked_read(map, record_shape(), record, arena, err) < 0 ||
        unpacked_read(map, body_shapes[record->type](), &record->run_started, arena, err) < 0)
        return error_set(err, "bad record: %s", err->text);
    return 0;
}
