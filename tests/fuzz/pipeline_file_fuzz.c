/* A pipeline file. One that loads is one that the broker accepts and an actor can use; one that
 * does not is refused in one line that names the place. */
#include <unistd.h>

#include "actors/loader/pipeline_file.h"
#include "common/pipeline/pipeline.h"
#include "common/schema/schema.h"
#include "tests/fuzz/fuzz.h"

#define KEY "made-up-key-0123456789"

static void check_schema(const char *text)
{
    if (!text)
        return;
    struct error err;
    json_auto_t *document = json_loads(text, JSON_DECODE_ANY, NULL);
    REQUIRE(document);
    g_autoptr(Schema) schema = schema_compile(document, &err);
    REQUIRE(schema);
}

static void check_pipeline(const struct pipeline *pipeline, struct bytes file, struct arena *arena)
{
    struct error err;
    if (pipeline_check(pipeline, &err) < 0)
        fuzz_fail(__FILE__, __LINE__, err.text);
    require_round_trip(pipeline_shape(), pipeline, arena);
    REQUIRE(is_safe_line(pipeline->name));
    EACH (agent, pipeline->agents) {
        REQUIRE(is_safe_line(agent->name) && agent->timeout_ms > 0);
        check_schema(agent->output_schema);
        EACH (tool, agent->tools)
            check_schema(tool->parameters);
    }
    json_auto_t *json = shape_to_json(pipeline_shape(), pipeline);
    g_autofree char *stored = json_to_line(json);
    REQUIRE(!strstr(stored, KEY) || memmem(file.data, file.size, KEY, strlen(KEY)));
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    static char *const environment[] = {("OPENAI_API_KEY=" KEY), "URL=http://127.0.0.1:1/v1",
                                        "MODEL=openai/gpt-5",    "EMPTY=",
                                        "BINARY=\xff",           NULL};
    struct pipeline_options options = {.environment = environment, .now_ms = 1790000000000};
    struct error err;
    int fd;
    const char *path = fuzz_file(input, &fd, arena);
    const struct pipeline *pipeline = pipeline_file_load(path, &options, arena, &err);
    close(fd);
    if (pipeline)
        check_pipeline(pipeline, input, arena);
    else
        REQUIRE(is_safe_line(err.text) && g_str_has_prefix(err.text, path));
}
