/* The template parser. Any text can be quoted, and any value comes out of a template unchanged. */
#include "actors/loader/code_arguments.h"
#include "common/pipeline/template.h"
#include "tests/fuzz/fuzz.h"

static json_t *find_reply(const void *text, UNUSED const char *agent,
                          UNUSED enum template_subject part, UNUSED struct error *err)
{
    return json_string(text);
}

/* Each line is a word of a command. */
static void check_command(const char *text, const struct template_scope *scope, struct arena *arena)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 64);
    struct command command = {{(const char *const *)lines, g_strv_length(lines)}};
    if (!command.argv.count)
        return;
    struct code_arguments code = code_arguments_find(command.argv);
    REQUIRE(!template_has_placeholder(lines[0]) || code.culprit == 0);
    REQUIRE(code.culprit < 0 || ((size_t)code.culprit < command.argv.count &&
                                 template_has_placeholder(lines[code.culprit])));
    const struct agent *agent =
        template_render_agent(&(struct agent){.has_templates = true, .command = &command}, scope,
                              arena, &(struct error){0});
    for (size_t i = 0; agent && i < command.argv.count; i++)
        REQUIRE(agent->command->argv.items[i][0] != '-' || lines[i][0] == '-');
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    const char *text = fuzz_text(input, arena);
    struct error err;
    g_autoptr(json_t) inputs = json_pack("{sss{s[s]}}", "x", text, "y", "z", "-dash");
    struct template_scope scope = {text, inputs, inputs, find_reply, text};
    REQUIRE(g_str_equal(template_render(template_quote(text, arena), &scope, arena, &err), text));
    REQUIRE(g_str_equal(template_render("${{ inputs.x }}${{agents.a.text}}", &scope, arena, &err),
                        arena_printf(arena, "%s%s", text, text)));
    check_command(text, &scope, arena);

    struct template_parts parts;
    size_t fault;
    if (template_parse(text, &parts, &fault, arena, &err) < 0) {
        REQUIRE(g_str_has_prefix(text + fault, TEMPLATE_OPENING) && is_text(err.text));
        REQUIRE(template_has_placeholder(text));
        return;
    }
    bool has_placeholder = false;
    EACH (part, parts)
        has_placeholder |= !part->literal;
    REQUIRE(has_placeholder == template_has_placeholder(text));
    const char *rendered = template_render(text, &scope, arena, &err);
    REQUIRE(rendered ? is_text(rendered) : has_placeholder);
    REQUIRE(has_placeholder || g_str_equal(template_quote(rendered, arena), text));
}
