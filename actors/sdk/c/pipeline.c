#include "actors/sdk/c/pipeline.h"

#include <unistd.h>

#include "actors/connection/uplink.h"
#include "actors/loader/pipeline_file.h"
#include "actors/sdk/c/failure.h"
#include "actors/sdk/c/pool.h"
#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/pipeline/pipeline.h"

struct troupe_pipeline *sdk_pipeline_read(const char *path, const char *text, struct error *err)
{
    struct pipeline_options options = {.environment = environ,
                                       .now_ms = clock_wall_ms(),
                                       .for_fleet = uplink_is_to_fleet(),
                                       .text = text};
    g_autoptr(Arena) arena = arena_create();
    const struct pipeline *loaded = pipeline_file_load(path, &options, arena, err);
    if (!loaded || pipeline_check(loaded, err) < 0)
        return NULL;
    struct troupe_pipeline *pipeline = arena_new(arena, struct troupe_pipeline, 1);
    *pipeline = (struct troupe_pipeline){g_steal_pointer(&arena), loaded};
    pool_hold();
    return pipeline;
}

struct troupe_pipeline *troupe_pipeline_load(const char *path, struct troupe_error *err)
{
    struct error cause;
    struct troupe_pipeline *pipeline = sdk_pipeline_read(path, NULL, &cause);
    if (!pipeline)
        failure_set(err, TROUPE_ERROR_INVALID, "%s", cause.text);
    return pipeline;
}

struct troupe_pipeline *troupe_pipeline_with_inputs(const struct troupe_pipeline *pipeline,
                                                    const char *inputs_json,
                                                    struct troupe_error *err)
{
    if (failure_check_text(err, "the inputs", inputs_json) < 0)
        return NULL;
    g_autoptr(json_t) object = json_read(inputs_json, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(object)) {
        failure_set(err, TROUPE_ERROR_INVALID,
                    "the inputs must be a JSON object, with each name once");
        return NULL;
    }
    struct arena *arena = arena_create();
    struct troupe_pipeline *copy = arena_new(arena, struct troupe_pipeline, 1);
    *copy = (struct troupe_pipeline){arena, COPY(arena, pipeline, pipeline->loaded),
                                     arena_text(arena, inputs_json)};
    pool_hold();
    return copy;
}

void troupe_pipeline_destroy(struct troupe_pipeline *pipeline)
{
    if (!pipeline)
        return;
    arena_destroy(pipeline->arena);
    pool_release();
}
