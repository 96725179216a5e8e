/* types.h - the structs that messages and journal records are built from. See the .def files. */
#ifndef COMMON_PROTOCOL_TYPES_H
#define COMMON_PROTOCOL_TYPES_H
#include "common/protocol/declare.h"

#include "common/protocol/pipeline.def"
#include "common/protocol/transcript.def"

#include "common/protocol/run.def"

#include "common/protocol/fact.def"

#include "common/protocol/undefine.h"
#endif
