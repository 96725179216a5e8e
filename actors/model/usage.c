#include "actors/model/usage.h"

#include "common/base/limits.h"
#include "common/base/money.h"

#define TICKS_PER_USD 1e10

/* Returns the count, or 0 if it is absent. Clears *is_plausible if it is there but makes no
 * sense. */
static int64_t count(const json_t *object, const char *key, bool *is_plausible)
{
    const json_t *value = member(object, key);
    double number = json_number_value(value);
    if (value && (!json_is_number(value) || number < 0 || number > CALL_TOKENS_MAX)) {
        *is_plausible = false;
        return 0;
    }
    return (int64_t)number;
}

static void add_anthropic(struct usage *usage, const json_t *counts, bool *is_plausible)
{
    int64_t read = count(counts, "cache_read_input_tokens", is_plausible);
    int64_t written = count(counts, "cache_creation_input_tokens", is_plausible);
    usage->cached_input_tokens += read;
    usage->cache_write_tokens += written;
    usage->input_tokens += count(counts, "input_tokens", is_plausible) + read + written;
    usage->output_tokens += count(counts, "output_tokens", is_plausible);
}

static struct usage read_anthropic(const json_t *counts, bool *is_plausible)
{
    *is_plausible = member(counts, "input_tokens") && member(counts, "output_tokens");
    struct usage usage = {0};
    add_anthropic(&usage, counts, is_plausible);
    /* Compaction is billed, but left out of the totals. */
    size_t i;
    json_t *iteration;
    json_array_foreach (member(counts, "iterations"), i, iteration)
        if (member_is(iteration, "type", "compaction"))
            add_anthropic(&usage, iteration, is_plausible);
    *is_plausible &= usage.output_tokens <= CALL_TOKENS_MAX;
    return usage;
}

static struct usage read_openai(const json_t *counts, bool is_chat, bool *is_plausible)
{
    const char *input = is_chat ? "prompt_tokens" : "input_tokens";
    const char *output = is_chat ? "completion_tokens" : "output_tokens";
    const json_t *cache =
        member(counts, is_chat ? "prompt_tokens_details" : "input_tokens_details");
    *is_plausible = member(counts, input) && member(counts, output);
    struct usage usage = {0};
    usage.input_tokens = count(counts, input, is_plausible);
    usage.cached_input_tokens = member(cache, "cached_tokens")
                                    ? count(cache, "cached_tokens", is_plausible)
                                    : count(counts, "prompt_cache_hit_tokens", is_plausible);
    usage.cache_write_tokens = count(cache, "cache_write_tokens", is_plausible);
    /* Gemini and xAI bill for reasoning that shows only in the total. */
    int64_t stated = count(counts, output, is_plausible);
    int64_t implied = count(counts, "total_tokens", is_plausible) - usage.input_tokens;
    /* What Mistral leaves out of the parts is not reasoning, but audio that it was sent. */
    if (implied > stated && implied - stated == count(cache, "audio_tokens", is_plausible)) {
        usage.input_tokens += implied - stated;
        implied = stated;
    }
    usage.output_tokens = MAX(stated, implied);
    /* Grok on Azure counts cached tokens beside the prompt's, and not among them. */
    if (usage.cached_input_tokens + usage.cache_write_tokens > usage.input_tokens)
        usage.input_tokens += usage.cached_input_tokens + usage.cache_write_tokens;
    return usage;
}

static struct maybe_int read_cost(const json_t *counts)
{
    double usd = json_number_value(member(counts, "cost"));
    /* With the user's own key behind it, `cost` is only OpenRouter's fee. */
    if (json_is_true(member(counts, "is_byok")))
        usd += json_number_value(member(member(counts, "cost_details"), "upstream_inference_cost"));
    struct maybe_int cost = {0};
    cost.known = json_is_number(member(counts, "cost")) && money_from_usd(usd, &cost.value);
    return cost;
}

/* xAI's own figure. Resellers that do not know the cost fill in 0. */
static struct maybe_int read_cost_ticks(const json_t *counts)
{
    double ticks = json_number_value(member(counts, "cost_in_usd_ticks"));
    struct maybe_int cost = {0};
    cost.known = ticks > 0 && money_from_usd(ticks / TICKS_PER_USD, &cost.value);
    return cost;
}

const struct usage *usage_read(enum api api, const json_t *counts, bool reports_cost,
                               struct arena *arena)
{
    bool is_plausible = false;
    struct usage usage = api == API_ANTHROPIC
                             ? read_anthropic(counts, &is_plausible)
                             : read_openai(counts, api == API_OPENAI_CHAT, &is_plausible);
    /* A server that does not count fills in zeros. */
    bool is_blank = usage.input_tokens == 0 && usage.output_tokens == 0;
    if (!is_plausible || is_blank || usage.input_tokens > CALL_TOKENS_MAX ||
        usage.cached_input_tokens + usage.cache_write_tokens > usage.input_tokens)
        return NULL;
    usage.reported_nanousd = reports_cost ? read_cost(counts) : read_cost_ticks(counts);
    struct usage *kept = arena_new(arena, struct usage, 1);
    *kept = usage;
    return kept;
}
