/* recording.h - the structs of recording.def. */
#ifndef COMMON_PROTOCOL_RECORDING_H
#define COMMON_PROTOCOL_RECORDING_H
#include "common/protocol/message.h"

#include "common/protocol/declare.h"

#include "common/protocol/recording.def"

#include "common/protocol/undefine.h"

/* The struct as the content of a blob, in the arena. */
struct bytes recording_pack(const struct shape *shape, const void *value, struct arena *arena);
#endif
