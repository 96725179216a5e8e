#include "actors/kinds/claude_code/invocation.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/money.h"

static const char *const duplex_flags[] = {
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
    /* A workspace's .mcp.json names programs, which would start unasked. */
    "--strict-mcp-config",
    /* These start turns that nobody has reserved money for, or listens to. */
    "--disallowedTools=CronCreate,Monitor,ScheduleWakeup,Workflow",
};

/* Each gives way to the same flag in the author's command. */
static const struct {
    const char *flag, *value;
} defaults[] = {
    /* Settings files can allow tools and run hooks, and a model can write them. */
    {"--setting-sources", ""},
    {"--permission-mode", "default"},
    /* A task in the background starts a turn when it ends. */
    {"--settings", "{\"env\":{\"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS\":\"1\"}}"},
};

static bool has_flag(struct texts argv, const char *flag)
{
    EACH (word, argv)
        if (g_str_has_prefix(*word, flag) && strcspn(*word, "=") == strlen(flag))
            return true;
    return false;
}

/* In one word, so that no value can be taken for a flag. */
static void add_flag(GPtrArray *words, const char *flag, const char *value, struct arena *arena)
{
    g_ptr_array_add(words, arena_printf(arena, "%s=%s", flag, value));
}

struct texts invocation_arguments(const struct agent *agent, const char *session_id,
                                  struct maybe_int allowance_nanousd, struct arena *arena)
{
    GPtrArray *words = g_ptr_array_new();
    EACH (word, agent->command->argv)
        g_ptr_array_add(words, (void *)*word);
    for (size_t i = 0; i < G_N_ELEMENTS(duplex_flags); i++)
        g_ptr_array_add(words, (void *)duplex_flags[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        if (!has_flag(agent->command->argv, defaults[i].flag))
            add_flag(words, defaults[i].flag, defaults[i].value, arena);
    /* The broker sees only the calls that ask. Claude Code's globs have no "?". */
    EACH (pattern, agent->deny)
        add_flag(words, "--disallowedTools", g_strdelimit(arena_text(arena, *pattern), "?", '*'),
                 arena);
    if (agent->instructions)
        add_flag(words, "--append-system-prompt", agent->instructions, arena);
    if (session_id)
        add_flag(words, "--resume", session_id, arena);
    if (allowance_nanousd.known)
        add_flag(words, "--max-budget-usd",
                 arena_printf(arena, "%" PRId64 ".%09" PRId64,
                              allowance_nanousd.value / NANOUSD_PER_USD,
                              allowance_nanousd.value % NANOUSD_PER_USD),
                 arena);
    size_t count = words->len;
    return (struct texts){arena_adopt(arena, g_ptr_array_free(words, FALSE)), count};
}

const char *invocation_prompt(struct entry_list transcript, struct arena *arena)
{
    GString *prompt = g_string_new(NULL);
    EACH (entry, transcript) {
        if (!entry->text)
            continue;
        if (prompt->len)
            g_string_append(prompt, "\n\n");
        if (entry->agent)
            g_string_append_printf(prompt, "[%s]:\n", entry->agent);
        g_string_append(prompt, entry->text);
    }
    return arena_adopt(arena, g_string_free(prompt, FALSE));
}
