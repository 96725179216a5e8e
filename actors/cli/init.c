/* init.c - `troupe init`. */
#include "actors/cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "actors/loader/catalogue.h"
#include "actors/loader/providers.h"
#include "common/base/clock.h"
#include "common/base/json.h"

#define FILE_USUAL "pipeline.yaml"

/* A good and inexpensive model at each built-in provider. The first whose key is set is chosen. */
static const char *const starting_models[] = {
    "anthropic/claude-sonnet-5-5",  "openai/gpt-6-luna",
    "gemini/gemini-3.8-flash",      "openrouter/openai/gpt-6-luna",
    "groq/openai/gpt-oss-120b",     "deepseek/deepseek-flash",
    "mistral/mistral-small-latest", "xai/grok-4.3",
};

#define PIPELINE                                                                                   \
    "# Two agents answer a task in turn. `troupe check` validates this file and calls no model.\n" \
    "# `man troupe-pipeline` describes every key.\n"                                               \
    "\n"                                                                                           \
    "# `troupe models` lists others, with their prices.\n"                                         \
    "model: %s\n"                                                                                  \
    "\n"                                                                                           \
    "%s"                                                                                           \
    "\n"                                                                                           \
    "# They take their turns in this order, and each sees what was said before.\n"                 \
    "agents:\n"                                                                                    \
    "  writer:\n"                                                                                  \
    "    instructions: Write a short first draft of what the user asks for.\n"                     \
    "    # To let it read this folder:\n"                                                          \
    "    # tools: [list_files, read_file, search_files]\n"                                         \
    "  editor:\n"                                                                                  \
    "    instructions: Make the draft correct and clear. Reply with the final text only.\n"

#define BUDGET                                                                                     \
    "# A run pauses before it could spend more than this.\n"                                       \
    "budget: {max_usd: 5}\n"
#define NO_BUDGET                                                                                  \
    "# troupe knows no price for this model. Give one in `prices`, and a budget can be set:\n"     \
    "# budget: {max_usd: 5}\n"

static const char *key_variable_of(const char *model)
{
    g_autofree char *provider = g_strndup(model, strcspn(model, "/"));
    return providers_key_variable_of(provider);
}

static bool has_key(const char *model)
{
    const char *variable = key_variable_of(model);
    return !variable || g_strcmp0(g_getenv(variable), "") > 0;
}

static const struct catalogue_model *catalogued(const char *model)
{
    g_autofree char *provider = g_strndup(model, strcspn(model, "/"));
    return catalogue_find(provider, model + strlen(provider) + 1);
}

/* With no key set, it is the first. */
static const char *choose_model(struct arena *arena)
{
    size_t i = 0;
    while (i < G_N_ELEMENTS(starting_models) && !has_key(starting_models[i]))
        i++;
    const char *model = starting_models[i % G_N_ELEMENTS(starting_models)];
    const struct catalogue_model *known = catalogued(model);
    bool has_ended = known && catalogue_has_ended(known, catalogue_day(clock_wall_ms(), arena));
    return has_ended && known->successor ? known->successor : model;
}

static const char *as_yaml(const char *text, struct arena *arena)
{
    if (g_regex_match_simple("^\\w[\\w./-]*(:[\\w./-]+)*\\z", text, 0, 0))
        return text;
    g_autoptr(json_t) quoted = json_string(text);
    return arena_adopt(arena, json_write(quoted, 0));
}

static int write_new_file(const char *path, const char *text, struct error *err)
{
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return error_set(err, "%s exists already; name another file", path);
    if (!file)
        return error_set_errno(err, "cannot write %s", path);
    bool failed = fputs(text, file) < 0;
    if (fclose(file) == 0 && !failed)
        return 0;
    error_set_errno(err, "cannot write %s", path);
    unlink(path);
    return -1;
}

int cli_init(const struct options *options, struct arena *arena)
{
    const char *path = options->operands.count ? options->operands.items[0] : FILE_USUAL;
    const char *model = options->model ? options->model : choose_model(arena);
    if (!g_regex_match_simple("^[^/\\s]+/\\S", model, 0, 0))
        return complain(EXIT_USAGE, "--model takes PROVIDER/MODEL, such as %s", starting_models[0]);
    const struct catalogue_model *known = catalogued(model);
    bool has_price = !key_variable_of(model) || (known && known->price_count);
    struct error err;
    if (write_new_file(
            path,
            arena_printf(arena, PIPELINE, as_yaml(model, arena), has_price ? BUDGET : NO_BUDGET),
            &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    print(stdout, PLAIN, "Wrote %s, for %s. To run it:\n\n", path, model);
    if (!has_key(model))
        print(stdout, PLAIN, "  export %s=...\n", key_variable_of(model));
    bool is_plain = g_regex_match_simple("^[\\w./-]+\\z", path, G_REGEX_RAW, 0);
    print(stdout, PLAIN, "  troupe run %s \"Explain tides in three sentences\"\n",
          is_plain ? path : (char *)arena_adopt(arena, g_shell_quote(path)));
    if (!has_key(model) && !options->model)
        print(stdout, PLAIN,
              "\nNo provider's key is set. A model on this machine needs none: change `model` to "
              "ollama/NAME.\n");
    return EXIT_DONE;
}
