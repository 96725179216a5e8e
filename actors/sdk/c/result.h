/* result.h - a run's result in the public types. */
#ifndef ACTORS_SDK_C_RESULT_H
#define ACTORS_SDK_C_RESULT_H
#include "actors/sdk/c/troupe.h"
#include "common/protocol/types.h"

/* A copy. */
struct troupe_result *sdk_result_create(const struct result *result);
#endif
