/* pipeline.h - a pipeline that has passed the loader. */
#ifndef ACTORS_SDK_C_PIPELINE_H
#define ACTORS_SDK_C_PIPELINE_H
#include "actors/sdk/c/troupe.h"
#include "common/protocol/types.h"

struct troupe_pipeline {
    struct arena *arena;
    const struct pipeline *loaded;
    const char *inputs; /* a JSON object, or NULL */
};

/* From the file; or else from the text, with the path as its label. */
struct troupe_pipeline *sdk_pipeline_read(const char *path, const char *text, struct error *err);
#endif
