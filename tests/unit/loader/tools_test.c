/* tools_test.c - tools, gates, sandboxes, schemas, and the files that become protected. */
#include "tests/unit/loader/fixture.h"

static void tools_have_defaults(UNUSED void **state)
{
    const struct agent *agent =
        load_text("model: local/m\ntools: {t: {command: [wc]}, s: {mcp: {command: [srv]}}}\n"
                  "agents: {a: {tools: [shell, t, s]}}")
            ->agents.items;
    assert_true(agent->reasoning == REASONING_TOOLS && agent->max_steps == 50);
    assert_true(!agent->sandbox && !agent->context_tokens && !agent->output_schema);
    const struct tool *tools = agent->tools.items;
    assert_true(tools[0].kind == TOOL_BUILTIN && !tools[0].command);
    assert_true(tools[1].kind == TOOL_COMMAND && tools[1].timeout_ms == 120000);
    assert_true(!tools[1].idempotent && !tools[1].command->sandbox);
    assert_string_equal(tools[1].parameters, "{\"type\":\"object\",\"properties\":{}}");
    assert_true(tools[2].kind == TOOL_MCP && tools[2].timeout_ms == 120000 && !tools[2].parameters);
}

static void every_key_of_a_tool_survives_the_wire(UNUSED void **state)
{
    set_variable("HOST", "h");
    struct pipeline pipeline = through_the_wire(load_text(
        "model: local/m\n"
        "agents:\n"
        "  a: {allow: [web, 's*', '?'], deny: [srv__rm, '*drop*'], tools: [t, srv, web],\n"
        "      max_steps: 3, context_tokens: 900, reasoning: schema,\n"
        "      sandbox: {workspace: read, read: [~/.nvm, /opt], write: [./b], env: [CI],\n"
        "                network: true}}\n"
        "tools:\n"
        "  t: {command: [wc], description: Count, parameters: {type: object}, timeout_s: 2,\n"
        "      idempotent: true, env: [A], sandbox: {}}\n"
        "  srv: {mcp: {command: [x, y], env: [B]}, idempotent: true, sandbox: off}\n"
        "  web: {mcp: {url: 'https://${HOST}/mcp/?v=1', headers_env: {Authorization: ZZ}}}\n"));
    const struct agent *a = pipeline.agents.items;
    assert_string_equal(joined(a->allow), "web__*|s*|?");
    assert_string_equal(joined(a->deny), "srv__rm|*drop*");
    assert_true(a->max_steps == 3 && a->context_tokens == 900 && a->reasoning == REASONING_SCHEMA);
    assert_true(a->sandbox->read_only && a->sandbox->network && !a->sandbox->off);
    assert_string_equal(joined(a->sandbox->read), "~/.nvm|/opt");
    assert_string_equal(joined(a->sandbox->write), "./b");
    assert_string_equal(joined(a->sandbox->env), "CI");
    const struct tool *t = &a->tools.items[0];
    assert_string_equal(t->description, "Count");
    assert_string_equal(t->parameters, "{\"type\":\"object\"}");
    assert_string_equal(joined(t->command->env), "A");
    assert_true(t->timeout_ms == 2000 && t->idempotent && t->command->idempotent);
    assert_non_null(t->command->sandbox);
    const struct tool *srv = &a->tools.items[1];
    assert_string_equal(joined(srv->command->argv), "x|y");
    assert_string_equal(joined(srv->command->env), "B");
    assert_true(srv->idempotent && srv->command->idempotent && !srv->command->sandbox);
    const struct tool *web = &a->tools.items[2];
    assert_string_equal(web->url, "https://h/mcp/?v=1");
    assert_null(web->command);
    assert_string_equal(web->headers_env.items->variable, "ZZ");
    assert_contains(joined(pipeline.secret_env), "|ZZ");
}

static void off_means_unconfined_for_each_kind(UNUSED void **state)
{
    const struct agent *agents =
        through_the_wire(
            load_text("model: local/m\nagents: {a: {sandbox: off}, b: {sandbox: true},\n"
                      "  c: {command: [x], sandbox: false}, d: {command: [x], sandbox: true}}"))
            .agents.items;
    assert_true(agents[0].sandbox->off && !agents[1].sandbox->off);
    assert_true(!agents[2].sandbox && !agents[2].command->sandbox);
    assert_true(!agents[3].sandbox && !agents[3].command->sandbox->off);
}

static void a_schema_keeps_its_order_and_gets_its_types(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"{title: \"é\\n\", properties: {z: true, 1: False}}",
         "{'title':'é\\n','properties':{'z':true,'1':false}}"},
        {"{enum: [no, on, '1', 'true', 'null', ~, null, 1.2.3, 1_000, 12:30]}",
         "{'enum':['no','on','1','true','null',null,null,'1.2.3','1_000','12:30']}"},
        {"{enum: [+1, 010, 0o10, 0xff, .5, 0.1, 1e3, 0.30000000000000004, 9007199254740993, "
         "10000000000000000000]}",
         "{'enum':[1,10,8,255,0.5,0.1,1e3,0.30000000000000004,9007199254740993,"
         "10000000000000000000]}"},
        {"{anyOf: [{type: null}, {type: [string, null]}]}",
         "{'anyOf':[{'type':'null'},{'type':['string','null']}]}"},
        {"{const: {type: null}, properties: {const: {type: null}, type: {default: null}}}",
         "{'const':{'type':null},'properties':{'const':{'type':'null'},'type':{'default':null}}}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct pipeline *pipeline = load_text(arena_printf(
            fixture.arena, "model: local/m\nagents: {a: {output_schema: %s}}", cases[i][0]));
        assert_string_equal(pipeline->agents.items->output_schema,
                            g_strdelimit(arena_text(fixture.arena, cases[i][1]), "'", '"'));
    }
}

/* In order, with @ for the file's directory. */
static const char *protected_by(const char *text)
{
    g_autoptr(GString) paths = g_string_new(joined(load_text(text)->protected));
    g_string_replace(paths, fixture.directory, "@", 0);
    return arena_text(fixture.arena, paths->str);
}

static void scripts_are_protected_and_data_is_not(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"./run, ./data.txt, ./missing, ./", "@/data.txt|@/p.yaml|@/run"},
        {"python3, tools/check.py, src/app.py", "@/p.yaml|tools/check.py"},
        {"python3.12, -u, check.py, app.py", "@/p.yaml|check.py"},
        {"bash, run.sh", "@/p.yaml|run.sh"},
        {"bash, -o, pipefail, ci, app.py", "@/p.yaml|ci|pipefail"},
        {"node, -r, a.js, --import=b.mjs, c.js, d.js", "@/p.yaml|a.js|b.mjs|c.js"},
        {"timeout, 5, bin/check, notes.md", "@/p.yaml|bin/check"},
        {"uv, run, --with, ruff, x.py", "@/p.yaml|x.py"},
        {"awk, -f, sum.awk, data/a.csv", "@/p.yaml|sum.awk"},
        {"sh, -c, './x.sh | y'", "./x.sh|@/p.yaml"},
        {"bash, -ec, 'A=1 python3 \"my x.py\" > out.py; . env && bash <in'",
         "@/p.yaml|env|in|my x.py"},
        {"sh, -c, 'cd t && sh go'", "@/p.yaml|go|t/go"},
        {"sh, -c, 'echo \"$(bin/v)\" `w.sh`'", "@/p.yaml|bin/v|w.sh"},
        {"sh, -c, \"# don't\\nsh -c 'a.sh'\"", "@/p.yaml|a.sh"},
        {"pytest, tests/test_x.py", "@/p.yaml"},
        {"python3, -m, pytest, -q, tests/test_x.py", "@/p.yaml"},
        {"uv, run, pytest, tests/test_x.py", "@/p.yaml"},
        {"node, --test, a.test.js", "@/p.yaml"},
        {"cat, notes.md, app.py", "@/p.yaml"},
        {"python3, -c, 'import a.py'", "@/p.yaml"},
        {"sh, -c, 'grep \"a|b\" app.py 2>&1 | curl https://h/x'", "@/p.yaml"},
    };
    write_file("run", "", 0700);
    write_file("data.txt", "", 0600);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *file = arena_printf(fixture.arena, "agents: {a: {command: [%s]}}", cases[i][0]);
        assert_string_equal(protected_by(file), cases[i][1]);
    }
}

static void unused_commands_are_protected_too(UNUSED void **state)
{
    assert_string_equal(
        protected_by("tools: {t: {command: [sh, t.sh]}, s: {mcp: {command: [node, s.js]}}}\n"
                     "agents: {a: {command: [cat]}, b: {command: [sh, b.sh]}}\nsteps: [a]"),
        "@/p.yaml|b.sh|s.js|t.sh");
}

static void the_text_of_a_shell_stays_as_written(UNUSED void **state)
{
    const struct agent *agents =
        load_text("agents: {a: {command: [sh, -c, ./x y, ./z]}, b: {command: [wc, -c, ./z]}}")
            ->agents.items;
    assert_string_equal(agents[0].command->argv.items[2], "./x y");
    assert_string_equal(agents[0].command->argv.items[3], in_directory("z"));
    assert_string_equal(agents[1].command->argv.items[2], in_directory("z"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(tools_have_defaults),
        FIXTURE_TEST(every_key_of_a_tool_survives_the_wire),
        FIXTURE_TEST(off_means_unconfined_for_each_kind),
        FIXTURE_TEST(a_schema_keeps_its_order_and_gets_its_types),
        FIXTURE_TEST(scripts_are_protected_and_data_is_not),
        FIXTURE_TEST(unused_commands_are_protected_too),
        FIXTURE_TEST(the_text_of_a_shell_stays_as_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
