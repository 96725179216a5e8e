/* resource_limits.h - how much a confined command may use. */
#ifndef ACTORS_TOOLS_SANDBOX_RESOURCE_LIMITS_H
#define ACTORS_TOOLS_SANDBOX_RESOURCE_LIMITS_H
#include "common/protocol/types.h"

struct resource_limits {
    int64_t processes; /* with their threads */
    int64_t memory_bytes;
    int64_t tmp_bytes; /* of each private folder that is kept in memory */
    int64_t file_bytes;
};

/* What the sandbox sets, and for the rest the defaults of this machine, which runs the command. */
struct resource_limits resource_limits_of(const struct sandbox *sandbox);
#endif
