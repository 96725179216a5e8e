/* The file that TROUPE_PRICES names. It gives rates that can be journaled, in rising tiers, or it
 * is refused in one line. */
#include <unistd.h>

#include "actors/loader/pipeline_file.h"
#include "tests/fuzz/fuzz.h"

static const char PIPELINE[] = "agents: {a: {model: openai/m-1}, b: {model: gemini/m-2}}";

static void check_rates(const struct model *model, struct arena *arena)
{
    require_round_trip(model_shape(), model, arena);
    EACH (rate, model->rates) {
        if (rate == model->rates.items)
            REQUIRE(rate->above_input_tokens == 0);
        else
            REQUIRE(rate->above_input_tokens > rate[-1].above_input_tokens);
    }
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    int prices_fd, pipeline_fd;
    const char *prices = fuzz_file(input, &prices_fd, arena);
    const char *path = fuzz_file((struct bytes){PIPELINE, strlen(PIPELINE)}, &pipeline_fd, arena);
    char *environment[] = {arena_printf(arena, "TROUPE_PRICES=%s", prices), NULL};
    struct pipeline_options options = {.environment = environment, .now_ms = 1790000000000};
    struct error err;
    const struct pipeline *pipeline = pipeline_file_load(path, &options, arena, &err);
    close(prices_fd);
    close(pipeline_fd);
    if (!pipeline) {
        REQUIRE(is_safe_line(err.text) && g_str_has_prefix(err.text, prices));
        return;
    }
    EACH (agent, pipeline->agents)
        check_rates(agent->model, arena);
}
