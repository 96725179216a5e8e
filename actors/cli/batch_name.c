#include "actors/cli/batch_name.h"

#include <string.h>

#include "common/base/id.h"
#include "common/base/sha256.h"
#include "common/base/text.h"
#include "common/pipeline/pipeline.h"

#define MADE_UP_PREFIX "unnamed-"

struct batch_name batch_name_choose(const struct options *options, const char *out,
                                    struct arena *arena)
{
    struct batch_name name = {options->name, options->name};
    if (!name.text && out) {
        g_autofree char *base = g_path_get_basename(out);
        name.text = arena_adopt(arena, g_canonicalize_filename(out, NULL));
        name.shown = arena_adopt(arena, text_from_bytes(base, strlen(base)));
    } else if (!name.text) {
        name.text = name.shown = arena_printf(arena, MADE_UP_PREFIX "%s", id_random().text);
        name.is_new = true;
    }
    name.shown = arena_bytes(arena, name.shown, text_fit(name.shown, BATCH_LABEL_BYTES_MAX));
    name.is_isolated = options->isolated;
    return name;
}

/* The workspace is part of a row's key only if the pipeline can read it. */
static bool depends_on_workspace(const struct pipeline *pipeline)
{
    EACH (agent, pipeline->agents)
        if (agent->command || agent->tools.count)
            return true;
    return false;
}

static const char *scope_with(struct batch_name name, const struct msg_submit *submit,
                              bool workspace, struct arena *arena)
{
    return arena_printf(arena, "%s\n%s\n%s%s", name.text, submit->pipeline->file,
                        workspace ? submit->workspace : "", name.is_isolated ? "\nisolated" : "");
}

const char *batch_name_scope(struct batch_name name, const struct msg_submit *submit,
                             struct arena *arena)
{
    return scope_with(name, submit, depends_on_workspace(submit->pipeline), arena);
}

char *batch_row_key(const char *scope, const char *row_key)
{
    g_autofree char *parts = g_strjoin("\n", scope, row_key, NULL);
    return g_strdup(sha256_of_text(parts).text);
}

/* A batch uses the same budget each time it is run. The budget's name changes when an edit gives
 * the pipeline its first tool or removes its last, so both names are returned, the current one
 * first. A made-up name has a budget that `troupe prune` deletes with its rows. */
static struct texts budget_names(struct batch_name name, const struct msg_submit *submit,
                                 struct arena *arena)
{
    const char **names = arena_new(arena, const char *, 2);
    name.is_isolated = false;
    if (g_str_has_prefix(name.text, MADE_UP_PREFIX) &&
        id_is_valid(name.text + strlen(MADE_UP_PREFIX))) {
        names[0] =
            arena_printf(arena, UNNAMED_BATCH_PREFIX "%s", name.text + strlen(MADE_UP_PREFIX));
        return (struct texts){names, 1};
    }
    bool workspace = depends_on_workspace(submit->pipeline);
    for (size_t i = 0; i < 2; i++) {
        const char *scope = scope_with(name, submit, i ? !workspace : workspace, arena);
        g_autofree char *key = batch_row_key(scope, "");
        names[i] = arena_printf(arena, BATCH_PREFIX "%.16s", key);
    }
    return (struct texts){names, 2};
}

int batch_name_set_budget(struct batch_name name, const struct options *options,
                          struct client *client, struct msg_submit *submit, struct arena *arena,
                          struct error *err)
{
    struct texts names = budget_names(name, submit, arena);
    /* Without --budget, the broker applies the one that an earlier batch of this name was given. */
    if (!name.is_new)
        submit->batch_budgets = names;
    if (!options->budget_nanousd.known)
        return 0;
    struct budget_terms terms = {names.items[0], options->budget_nanousd.value};
    submit->ceilings = COPY(arena, ceilings, &(struct ceilings){.batch = terms.name});
    return client_ask(client, (struct msg){.type = MSG_BUDGET_SET, .budget_set = {&terms}},
                      &(struct msg){0}, arena, err);
}

static void append_word(GString *line, const char *word)
{
    g_autofree char *printable = text_line_for_terminal(word);
    g_string_append_c(line, ' ');
    if (g_regex_match_simple("^[\\w./:=@%+,-]+\\z", word, G_REGEX_RAW, 0)) {
        g_string_append(line, word);
    } else if (g_str_equal(printable, word)) {
        g_autofree char *quoted = g_shell_quote(word);
        g_string_append(line, quoted);
    } else {
        /* A line break in --task must survive being printed on one line. */
        g_autofree char *escaped = g_strescape(word, "\"");
        g_autoptr(GString) inner = g_string_new(escaped);
        g_string_replace(inner, "'", "\\'", 0);
        g_string_append_printf(line, "$'%s'", inner->str);
    }
}

const char *batch_name_command(struct batch_name name, const struct options *options,
                               struct arena *arena)
{
    GString *line = g_string_new("troupe");
    EACH (word, options->words) {
        append_word(line, *word);
        /* Straight after the command's name, since a later `--` would make it an operand. */
        if (word == options->words.items && name.is_new)
            g_string_append_printf(line, " --name %s", name.text);
    }
    return arena_adopt(arena, g_string_free(line, FALSE));
}
