/* templates_test.c - inputs and templates in a pipeline file: what is refused, and on which line.
 */
#include "common/pipeline/template.h"
#include "tests/unit/loader/fixture.h"

/* The part under test starts on line 6. */
#define TOP                                                                                        \
    "model: local/m\ninputs: {topic: {type: string}}\nagents:\n"                                   \
    "  list: {output_schema: {properties: {all: {items: {properties: {name: {}}}}}}}\n"            \
    "  plain: {command: [cat]}\n"
#define PROMPT(text) TOP "  a: {prompt: '" text "'}\n"
#define INPUT(keys) "model: local/m\nagents: {a}\ninputs:\n  x: " keys
#define UNTIL(keys) "steps: [{repeat: {steps: [plain, a], max: 2, until: {" keys "}}}]"
#define MAY_FAIL TOP "  a: {command: [cat], may_fail: true}\n"

static const struct refusal {
    const char *file, *place, *says;
} refusals[] = {
    {PROMPT("${{ inputs.topc }}"), "p.yaml:6", "did you mean \"topic\"?"},
    {PROMPT("${{\u00a0inputs.topc\u00a0}}"), "p.yaml:6", "unknown input \"topc\""},
    {PROMPT("${{ topic }}"), "p.yaml:6", "unknown name"},
    {PROMPT("${{ secrets.TOKEN }}"), "p.yaml:6", "write $${{ for a literal"},
    {PROMPT("${{ inputs.topic || 1 }}"), "p.yaml:6", "no logic"},
    {PROMPT("${{ inputs.topic"), "p.yaml:6", "one name and }}"},
    {PROMPT("{{topic}}"), "p.yaml:6", "write ${{ inputs.topic }}"},
    {PROMPT("{{ inputs.topic }}"), "p.yaml:6", "write ${{ inputs.topic }}"},
    {PROMPT("${{ inputs.topic.size }}"), "p.yaml:6", "is no object"},
    {PROMPT("${{ task.size }}"), "p.yaml:6", "task has no fields"},
    {PROMPT("${{ item }}"), "p.yaml:6", "only in the steps of a for_each"},
    {PROMPT("${{ agents.lst.text }}"), "p.yaml:6", "did you mean \"list\"?"},
    {PROMPT("${{ agents.a.text }}"), "p.yaml:6", "may not have run"},
    {PROMPT("${{ agents.list.data.al }}"), "p.yaml:6", "no field \"al\""},
    {PROMPT("${{ agents.plain.data }}"), "p.yaml:6", "no output_schema"},
    {PROMPT("${{ agents.list.exit }}"), "p.yaml:6", "is no command"},
    {PROMPT("${{ agents.plain.text }}") "steps: [{parallel: [plain, a]}]", "p.yaml:6",
     "may not have run"},
    {PROMPT("${{ item.nam }}") "steps: [list, {for_each: {agent: list, field: all, steps: a}}]",
     "p.yaml:6", "did you mean \"name\"?"},
    {TOP "  a:\n    instructions: |\n      ${{ task }}\n\n      ${{ inputs.x }}", "p.yaml:10",
     "unknown input"},
    {TOP "task: ${{ agents.list.text }}", "p.yaml:6", "only inputs"},
    {TOP "  a: {command: [cat], prompt: x, input: json}", "p.yaml:6", "keep one"},
    {TOP "tools: {t: {command: [echo, '${{ task }}']}}", "p.yaml:6", "participant's own command"},
    {TOP "  a: {instructions: x, instructions_file: a.md}", "p.yaml:6", "keep one"},
    {TOP "  a: {instructions_file: none.md}", "p.yaml:6", "none.md: cannot read"},
    {TOP "  a: {instructions_file: .}", "p.yaml:6", "is not a file"},
    {TOP "  a: {instructions_file: a.md}", "a.md:2", "unknown input"},
    {TOP "  a: {output_schema: {$ref: none.json}}", "p.yaml:6", "none.json: cannot read"},
    {TOP "  a: {output_schema: {$ref: bad.yaml}}", "bad.yaml:2", "minimun"},
    {TOP "  a: {output_schema: {items: {$ref: bad.yaml}}}", "bad.yaml:2", "minimun"},
    {TOP "  a: {output_schema: {$ref: loop.yaml}}", "loop.yaml:1", "$ref"},
    {TOP "  a: {output_schema: {$ref: 'https://example.com/s'}}", "p.yaml:6", "$ref"},
    {INPUT("string"), "p.yaml:4", "{type: string}"},
    {INPUT("{type: text}"), "p.yaml:4", "type"},
    {INPUT("{type: string, required: true}"), "p.yaml:4", "required unless it has a default"},
    {INPUT("{type: integer, default: many}"), "p.yaml:4", "with this default"},
    {INPUT("{type: file, default: a.md}"), "p.yaml:4", "makes it optional"},
    {INPUT("{}\n  a.b: {}"), "p.yaml:5", "only letters"},
    {MAY_FAIL UNTIL("agent: plain, exit: 0"), "p.yaml:7", "give it may_fail"},
    {MAY_FAIL UNTIL("agent: a, exit: 256"), "p.yaml:7", "from 0 to 255"},
    {MAY_FAIL UNTIL("agent: a, exit: 0, field: x"), "p.yaml:7", "either exit"},
};

static void each_mistake_is_named_with_its_place(UNUSED void **state)
{
    write_file("a.md", "Hello.\n${{ inputs.nothing }}\n", 0644);
    write_file("bad.yaml", "type: number\nminimun: 1\n", 0644);
    write_file("loop.yaml", "$ref: ./loop.yaml\n", 0644);
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        const char *error = refusal_of(refusals[i].file);
        assert_contains(error, refusals[i].says);
        assert_contains(error, arena_printf(fixture.arena, "%s: ", refusals[i].place));
    }
}

/* The words are between |, and @ stands for a placeholder. */
static const char *file_with_command(const char *words)
{
    g_autoptr(GString) list = g_string_new(words);
    g_string_replace(list, "|", "', '", 0);
    g_string_replace(list, "@", "${{ task }}", 0);
    return arena_printf(fixture.arena, "agents: {a: {command: ['%s']}}", list->str);
}

static void a_template_is_refused_where_its_value_would_be_run(UNUSED void **state)
{
    static const char *const commands[] = {
        "@",
        "./@",
        "sh|-c|echo @",
        "/bin/bash|-ec|@",
        "bash|-o|pipefail|-c|@",
        "sh|-c|--|@",
        "bash|-euo|pipefail|-c|@",
        "bash|-c|-x|@",
        "sh|@",
        "env|sh|-c|@",
        "env|A=b|@",
        "env|-i|@",
        "env|@=b|cat",
        "env|BASH_ENV=@|bash|x.sh",
        "env|-S|sh -c|@",
        "env|-S|A=@|cat",
        "timeout|5|@",
        "timeout|-s|KILL|5s|nice|-n|5|bash|-c|@",
        "sudo|-u|me|@",
        "flock|/tmp/l|@",
        "flock|/tmp/l|-c|@",
        "busybox|sh|-c|@",
        "xargs|-n1|sh|-c|@",
        "unknown|sh|-c|@",
        "python|-c|print(@)",
        "python3.12|-Ic|@",
        "python|-c@",
        "python|-m|@",
        "python|@",
        "python|-W|error|-c|@",
        "python|--check-hash-based-pycs|never|-c|@",
        "uv|run|python|-c|@",
        "uv|run|@",
        "npx|@",
        "node|-e|@",
        "node|--eval=@",
        "node|--input-type|module|-p|@",
        "deno|eval|@",
        "perl|-e|1|-e|@",
        "ruby|-e|@",
        "php|-r|@",
        "awk|/@/",
        "awk|-F|,|@",
        "sed|s/a/@/",
        "sed|-e|p|-e|@",
        "jq|-r|.@",
        "jq|--arg|a|b|@",
        "ssh|host|echo|@",
        "make|X=@",
        "psql|-c|@",
        "git|-c|@|log",
        "find|.|-exec|@|;",
        "find|.|-exec|env|@|;",
        "docker|run|--rm|image|sh|-c|@",
        "docker|exec|box|@",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (try_text(file_with_command(commands[i])))
            fail_msg("%s was taken", commands[i]);
        assert_contains(fixture.err.text, "template");
    }
}

static void a_template_is_taken_where_its_value_is_data(UNUSED void **state)
{
    static const struct {
        const char *words;
        bool takes_dash;
    } commands[] = {
        {"grep|@"},
        {"grep|-c|@"},
        {"grep|--|@", true},
        {"grep|--regexp=@", true},
        {"sh|-c|echo $1|sh|@", true},
        {"bash|-euo|pipefail|-c|echo $1|sh|@", true},
        {"bash|x.sh|@"},
        {"bash|-e|x.sh|@"},
        {"python|-c|pass|@", true},
        {"python|x.py|--name|@"},
        {"python|-u|x.py|@"},
        {"python|-m|json.tool|@"},
        {"node|x.js|@"},
        {"node|-e|1|@"},
        {"env|TOPIC=@|cat", true},
        {"env|--|grep|@"},
        {"timeout|5|grep|@"},
        {"timeout|5|grep|--|@", true},
        {"uv|run|x.py|@"},
        {"npm|run|build|--|@"},
        {"jq|--arg|a|@|.[$a]"},
        {"jq|-r|.a|@"},
        {"awk|-v|a=@|1", true},
        {"sed|-n|p|@"},
        {"git|commit|-m|@"},
        {"gh|issue|create|--label|python|--title|@"},
        {"docker|run|image|echo|@"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const struct agent *agent = load_text(file_with_command(commands[i].words))->agents.items;
        assert_non_null(template_render_agent(agent, &(struct template_scope){"a-b"}, fixture.arena,
                                              &fixture.err));
        if (!template_render_agent(agent, &(struct template_scope){"-x"}, fixture.arena,
                                   &fixture.err) == commands[i].takes_dash)
            fail_msg("%s is wrong about a dash", commands[i].words);
    }
}

static void a_whole_placeholder_in_json_keeps_its_type(UNUSED void **state)
{
    g_autoptr(json_t) inputs = json_read("{\"n\":1.50,\"t\":\"${{ inputs.n }}\"}", 0, NULL);
    g_autoptr(json_t) with = json_read(
        "{\"a\":\"${{ inputs.n }}\",\"b\":[\"n=${{ inputs.n }}\",true,\"${{ inputs.t }}\"]}", 0,
        NULL);
    g_autoptr(json_t) filled =
        template_render_json(with, &(struct template_scope){.inputs = inputs}, &fixture.err);
    g_autofree char *text = json_write(filled, JSON_COMPACT);
    assert_string_equal(text, "{\"a\":1.50,\"b\":[\"n=1.50\",true,\"${{ inputs.n }}\"]}");
    assert_null(template_render_json(with, &(struct template_scope){0}, &fixture.err));
}

static void schema_files_may_name_each_other(UNUSED void **state)
{
    write_file("tree.yaml", "$id: tree\nproperties: {leaf: {$ref: leaf.json}}\n", 0644);
    write_file("leaf.json",
               "{\"items\": {\"$ref\": \"./tree.yaml\"}, \"not\": {\"$ref\": \"#/items\"}}", 0644);
    const struct pipeline *pipeline =
        load_text("agents: {a: {command: [cat], output_schema: {$ref: tree.yaml}}}");
    assert_string_equal(
        pipeline->agents.items->output_schema,
        "{\"properties\":{\"leaf\":{\"$ref\":\"#/$defs/file-1\"}},\"$defs\":{"
        "\"file-1\":{\"items\":{\"$ref\":\"#\"},\"not\":{\"$ref\":\"#/$defs/file-1/items\"}}}}");
}

static void a_plain_default_takes_the_declared_type(UNUSED void **state)
{
    assert_string_equal(
        load_text(INPUT("{type: string, default: 1.10}"))->inputs.items->default_value, "\"1.10\"");
    assert_string_equal(
        load_text(INPUT("{type: boolean, default: no}"))->inputs.items->default_value, "false");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_mistake_is_named_with_its_place),
        FIXTURE_TEST(a_template_is_refused_where_its_value_would_be_run),
        FIXTURE_TEST(a_template_is_taken_where_its_value_is_data),
        FIXTURE_TEST(a_whole_placeholder_in_json_keeps_its_type),
        FIXTURE_TEST(schema_files_may_name_each_other),
        FIXTURE_TEST(a_plain_default_takes_the_declared_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
