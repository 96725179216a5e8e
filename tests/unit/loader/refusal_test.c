/* refusal_test.c - a wrong file gets one line, with its place, its cause and the remedy. */
#include "common/base/clock.h"
#include "common/base/limits.h"
#include "tests/unit/loader/fixture.h"

/* Each puts the part under test on line 3. */
#define TOP "model: local/m\nagents: {writer, critic}\n"
#define AGENT(keys) "model: local/m\nagents:\n  a: {" keys "}"
#define LAB(keys) TOP "providers: {lab: {" keys "}}"
#define TOOL(keys) TOP "tools: {t: {" keys "}}"
#define SERVED(keys)                                                                               \
    "model: local/m\ntools: {files: {mcp: {command: [x]}}}\nagents: {a: {" keys "}}"
#define URL(url) LAB("api: anthropic, base_url: '" url "'")

/* Loose enough for sanitizers on a busy machine; without a guard these files take minutes. */
#define QUICK_MS 10000

static const struct refusal {
    const char *file;
    int line;
    const char *says;
} refusals[] = {
    {"", 1, "no participants"},
    {"# nothing\nagents: {}", 2, "no participants"},
    {"name: x\nagents:", 1, "no participants"},
    {"just words", 1, "the pipeline must be a map"},
    {"- a", 1, "the pipeline must be a map"},
    {"agents: [a]", 1, "agents must be a map"},
    {"agents:\n  a: Be brief.", 2, "agent \"a\" must be a map"},
    {"agents:\n  a:", 2, "agent \"a\" has no model"},
    {"agent:\n  a:", 1, "unknown key \"agent\" in the pipeline; did you mean \"agents\"?"},
    {TOP "ceiling: 1", 3, "unknown key \"ceiling\" in the pipeline; the nearest is"},
    {TOP "budget: {}", 3, "budget sets nothing"},
    {TOP "budget: {shared: a/b}", 3, "a budget's name is"},
    {TOP "approve: [writter]", 3, "writer"},
    {TOP "notify: {events: [run_finish], command: [cat]}", 3, "run_finished"},
    {TOP "notify: {events: [run_finished]}", 3, "command"},
    {"model: local/m\nagents: {a: {every: 300}}", 2, "written like 90s"},
    {"model: local/m\nagents: {a: {every: 0.5s}}", 2, "from 1s to 30d"},
    {"agents: {a: {claude_code: {}, tools: [shell]}}", 1, "is Claude Code"},
    {TOP "\"a\\nb\\e\": 1", 3, "unknown key \"a b\\u001b\""},
    {TOP "name: [x]", 3, "name must be text"},
    {TOP "name: ' '", 3, "name is empty"},
    {TOP "name: \"a\\0\"", 3, "NUL"},
    {TOP "name: a\x01", 3, "U+0001"},
    {TOP "name: caf\xE9", 3, "save the file as UTF-8"},
    {TOP "name: !secret x", 3, "tag \"!secret\""},
    {TOP "\tname: x", 3, "not valid YAML"},
    {TOP "---\nname: x", 3, "second YAML document"},
    {TOP "model: local/n", 3, "duplicate key \"model\", first on line 1"},
    {TOP "x-a: [{k: 1, 'k': 2}]", 3, "duplicate key \"k\""},
    {TOP "x-a: {[k]: 1}", 3, "a key cannot be a list"},
    {TOP "x-a: *b", 3, "no anchor \"b\""},
    {TOP "x-a: &a [*a]", 3, "inside its own anchor"},
    {TOP "x-a: &a {<<: *a}", 3, "inside its own anchor"},
    {TOP "x-a: {<<: text}", 3, "<< merges only maps"},
    {"{\n\t\"agents\": {\"a\": {},\n\t\"a\": {}}}", 3, "duplicate key \"a\", first on line 2"},
    {"{\n\"name\":\n\"\\u0000\"}", 3, "NUL"},

    {TOP "steps: []", 3, "no participants"},
    {TOP "steps: writer", 3, "steps must be a list"},
    {TOP "steps:\n- writer\n- parallel: critic", 5, "parallel needs a list of branches"},
    {TOP "steps:\n- writer\n- critci", 5, "unknown agent \"critci\"; did you mean \"critic\"?"},
    {TOP "steps: [critic, writer, writer]", 3, "duplicate step \"writer\""},
    {TOP "output_from: [nobody]", 3, "of: critic, writer"},
    {TOP "output_from: [writer, critic, writer]", 3, "duplicate name \"writer\" in output_from"},
    {TOP "output_from: [writer]\nintermediate_output_from: [writer]", 4, "is in both"},
    {TOP "output_from: [writer]\nsteps: [critic]", 3, "not in steps"},

    {"agents:\n  \"a\\tb\":", 2, "control character"},
    {"agents:\n  語語語語語語語語語語語語語語語語語語語語語語:", 2, "longer than 64 bytes"},
    {AGENT("instruction: x"), 3, "did you mean \"instructions\"?"},
    {AGENT("input: json, comand: [cat]"), 3, "did you mean \"command\"?"},
    {AGENT("x-note: 1"), 3, "unknown key \"x-note\""},
    {AGENT("tool: [shell]") "\n  b:\nsteps: [b]", 3, "unknown key \"tool\" in agent \"a\""},
    {AGENT("input: json"), 3, "\"input\" is a key of a command participant"},
    {AGENT("command: [cat], max_tokens: 1"), 3, "\"max_tokens\" is a key of a model agent"},
    {AGENT("max_tokens: 0"), 3, "whole number from 1"},
    {AGENT("max_tokens: 1.5"), 3, "whole number"},
    {AGENT("max_tokens: 99999999999999999999"), 3, "whole number"},
    {AGENT("temperature: nan"), 3, "number from 0 to 2"},
    {AGENT("timeout_s: 5m"), 3, "with no unit"},
    {AGENT("timeout_s: 0"), 3, "from 0.001"},
    {AGENT("model: gpt-5"), 3, "is not provider/model"},
    {AGENT("model: openai/"), 3, "is not provider/model"},
    {AGENT("model: opnai/gpt-5"), 3, "did you mean \"openai\"?"},
    {AGENT("model: '${MODEL}'"), 3, "the variable MODEL is not set"},
    {AGENT("model: 'local/${A'"), 3, "not closed"},
    {AGENT("model: 'local/${A:-${B}}'"), 3, "malformed variable"},
    {AGENT("model: 'local/${LATIN1}'"), 3, "LATIN1 is not UTF-8"},
    {AGENT("command: 'wc -w'"), 3, "command: [wc, -w]"},
    {AGENT("command: "), 3, "command must be a list"},
    {AGENT("command: []"), 3, "names no program"},
    {AGENT("command: [jq, {a: 1}]"), 3, "each item of command must be text"},
    {AGENT("command: [./missing]"), 3, "/missing\": No such file or directory; check the path"},
    {AGENT("command: [./p.yaml -v]"), 3, "each argument as its own item"},
    {AGENT("command: [./p.yaml]"), 3, "chmod +x"},
    {AGENT("command: [./]"), 3, "not a file"},
    {AGENT("command: [cat], input: jsno"), 3, "did you mean \"json\"?"},
    {AGENT("command: [cat], idempotent: maybe"), 3, "true or false"},
    {AGENT("command: [cat], env: [A, A]"), 3, "duplicate name \"A\" in env"},

    {AGENT("tools: [shel]"), 3, "unknown tool \"shel\"; did you mean \"shell\"?"},
    {AGENT("tools: [shell, shell]"), 3, "duplicate name \"shell\" in tools"},
    {AGENT("command: [cat], tools: [shell]"), 3, "\"tools\" is a key of a model agent"},
    {AGENT("deny: [shel], tools: [shell]"), 3, "in deny matches none of this agent's tools; did"},
    {AGENT("tools: [edit_file], deny: ['*_flie']"), 3, "matches none"},
    {AGENT("tools: [edit_file], allow: [shell]"), 3, "add it to the agent's tools"},
    {AGENT("allow: [x]"), 3, "add it to the agent's tools"},
    {AGENT("tools: [shell], deny: shell"), 3, "deny must be a list"},
    {SERVED("tools: [files], deny: [file__write]"), 3, "matches none"},
    {SERVED("tools: [files], deny: [files__]"), 3, "matches none"},
    {SERVED("tools: [files], deny: [write_file]"), 3, "matches none"},
    {SERVED("tools: [files], deny: ['files__{a,b}']"), 3, "with * and ? as wildcards"},
    {SERVED("tools: [shell], deny: ['files__*']"), 3, "matches none"},
    {AGENT("max_steps: 0"), 3, "whole number from 1"},
    {AGENT("reasoning: shema"), 3, "did you mean \"schema\"?"},
    {AGENT("sandbox: none"), 3, "sandbox must be true, off, or a map"},
    {AGENT("command: [cat], sandbox: "), 3, "sandbox must be"},
    {AGENT("sandbox: {netwrok: true}"), 3, "did you mean \"network\"?"},
    {AGENT("sandbox: {workspace: none}"), 3, "unknown workspace"},
    {AGENT("sandbox: {read: [~me/x]}"), 3, "is not a path"},
    {AGENT("output_schema: x.json"), 3, "output_schema must be a map"},
    {AGENT("output_schema: {maximum: .inf}"), 3, "JSON has no number"},
    {AGENT("output_schema: {maximum: 1e999}"), 3, "JSON has no number"},
    {AGENT("output_schema: {type: }"), 3, "in output_schema at #/type: this must be"},
    {AGENT("output_schema: {properties: {\n a/b: {anyOf: [{},\n {\n if: 1}]}}}"), 6,
     "at #/properties/a~1b/anyOf/1/if: this keyword is not supported"},

    {TOP "tools: [shell]", 3, "move this list into the agent"},
    {TOP "tools: {shell: {command: [sh]}}", 3, "is a built-in tool"},
    {TOP "tools: {a__b: {command: [sh]}}", 3, "cannot name a tool"},
    {TOP "tools: {é: {command: [sh]}}", 3, "cannot name a tool"},
    {TOOL("description: x"), 3, "has no \"command\" or \"mcp\""},
    {TOOL("command: [x], parameters: {type: string}"), 3, "must describe an object"},
    {TOOL("command: [x], parameters: {description: {type: string}}"), 3, "must describe an object"},
    {TOOL("command: [x], parameters: {text: {type: string}}"), 3, "move it under \"properties\""},
    {TOOL("mcp: , command: [x]"), 3, "mcp has no \"command\" or \"url\""},
    {TOOL("mcp: {command: [x]}, command: [x]"), 3, "\"command\" does not belong here"},
    {TOOL("mcp: {command: [x], url: 'http://h'}"), 3, "\"command\" does not belong here"},
    {TOOL("mcp: {command: [x], headers_env: {A: B}}"), 3, "\"headers_env\" does not belong"},
    {TOOL("mcp: {url: 'http://h'}, sandbox: true"), 3, "\"sandbox\" does not belong"},
    {TOOL("mcp: {command: [x], env: [A]}, env: [B]"), 3, "keep one list"},
    {TOOL("mcp: {url: 'ws://h'}"), 3, "url is not an http or https URL"},
    {TOOL("mcp: {url: 'http://h/#x'}"), 3, "# part"},
    {TOOL("mcp: {url: 'http://me:hunter2@h'}"), 3, "holds credentials"},
    {TOOL("mcp: {url: 'http://h?k=${OPENAI_API_KEY}'}"), 3, "OPENAI_API_KEY holds a key"},
    {URL("http://h/${LATER}") "\ntools: {t: {mcp: {url: 'http://h', headers_env: {A: LATER}}}}", 3,
     "LATER holds a key"},

    {LAB("base_url: 'http://h'"), 3, "has no \"api\""},
    {LAB("api: anthropic"), 3, "has no \"base_url\""},
    {LAB("api: openai"), 3, "did you mean \"openai-chat\"?"},
    {LAB("retries: -1"), 3, "from 0 to 100"},
    {LAB("headers_env: [A]"), 3, "must be a map"},
    {LAB("headers_env: {\"A\\r\\nB\": V}"), 3, "not a header's name"},
    {LAB("headers_env: {X-A: V, x-a: W}"), 3, "duplicate header"},
    {TOP "providers: {a/b: }", 3, "slash"},
    {URL("localhost:8080"), 3, "not an http or https URL"},
    {URL("ftp://h/v1"), 3, "not an http or https URL"},
    {URL("http:///v1"), 3, "not an http or https URL"},
    {URL("http://h/v 1"), 3, "not an http or https URL"},
    {URL("http://h/v1/messages/"), 3, "ends in /messages"},
    {TOP "prices: {local/m: {input: 1}}", 3, "has no \"output\""},
    {TOP "prices: {local/m: {input: -1, output: 1}}", 3, "number from 0"},
    {TOP "prices: {lokal/m: {input: 1, output: 1}}", 3, "did you mean \"local\"?"},
    {TOP "prices: {'local/${M}': {input: 1, output: 1}}", 3, "not expanded"},

    /* No error may repeat hunter2. */
    {LAB("api_key: sk-hunter2"), 3, "did you mean \"api_key_env\"?"},
    {LAB("api_key_env: sk-hunter2"), 3, "not its value"},
    {LAB("api_key_env: gsk_hunter2AbCdEfGhIjKlMnOpQrStUvWxYz"), 3, "not its value"},
    {LAB("api_key_env: '${OPENAI_API_KEY}'"), 3, "only the name"},
    {LAB("headers_env: {Authorization: Bearer hunter2}"), 3, "not its value"},
    {AGENT("command: [cat], env: [TOKEN=hunter2]"), 3, "not its value"},
    {URL("https://me:hunter2@h/v1"), 3, "api_key_env or headers_env"},
    {URL("https://${LATER}@h/v1"), 3, "holds credentials"},
    {URL("https://h/v1?key=hunter2"), 3, "api_key_env or headers_env"},
    {URL("https://h/${OPENAI_API_KEY}"), 3, "OPENAI_API_KEY holds a key"},
    {AGENT("model: '${OPENAI_API_KEY:-x}'"), 3, "OPENAI_API_KEY holds a key"},
    {TOP "providers:\n  local: {base_url: 'http://h/${LATER}'}\n  xai: {headers_env: {A: LATER}}",
     4, "LATER holds a key"},
};

static void each_mistake_is_named(UNUSED void **state)
{
    set_variable("OPENAI_API_KEY", "hunter2");
    set_variable("LATER", "hunter2");
    set_variable("LATIN1", "caf\xE9");
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        const char *error = refusal_of(refusals[i].file);
        assert_contains(error, refusals[i].says);
        assert_contains(error, arena_printf(fixture.arena, "p.yaml:%d: ", refusals[i].line));
        assert_null(strstr(error, "hunter2"));
    }
}

static void a_wrong_path_is_named(UNUSED void **state)
{
    assert_null(try_path("none.yaml"));
    assert_contains(fixture.err.text, "none.yaml: cannot read the file: No such file");
    assert_null(try_path("."));
    assert_contains(fixture.err.text, ".: this is a directory");
    assert_null(try_path("/dev/zero"));
    assert_contains(fixture.err.text, "larger than the limit of 1 MiB");
    write_file("p.json", "{\"name\": \"\\ud83d\\ude00\",\n\"agents\": {},\n}", 0600);
    assert_null(try_path("p.json"));
    assert_contains(fixture.err.text, "p.json:3: not valid JSON");
}

/* `head`, then `piece` so many times with each # as its number and each @ as the next, then `tail`.
 */
static const char *repeated(const char *head, const char *piece, int count, const char *tail)
{
    GString *text = g_string_new(head);
    for (int i = 0; i < count; i++) {
        for (const char *at = piece; *at; at++) {
            if (*at == '#' || *at == '@')
                g_string_append_printf(text, "%d", i + (*at == '@'));
            else
                g_string_append_c(text, *at);
        }
    }
    return arena_adopt(fixture.arena, g_string_free(g_string_append(text, tail), FALSE));
}

static void files_on_either_side_of_a_limit_are_quick(UNUSED void **state)
{
    const char *wide_provider =
        repeated("model: local/m\nproviders: {local: {api_key_env: ", "K", 500000, "}}\nagents:\n");
    const struct {
        const char *file;
        const char *says; /* NULL if it is within the limits */
    } cases[] = {
        {repeated("", "[", 1000000, ""), "nested more than 64"},
        {repeated(repeated("", "[", 65, ""), "]", 65, ""), "nested more than 64"},
        {repeated("", "- ", 500000, ""), "nested more than 64"},
        {repeated("x-0: &a0 []\n", "x-@: &a@ [*a#]\n", 70, ""), "nested more than 64"},
        {repeated("x-0: &a0 []\n", "x-@: &a@ [*a#, *a#, *a#]\n", 50, ""), "aliases make"},
        {repeated("x-0: &a0 {}\n", "x-@: &a@ {<<: [*a#, *a#], k@: 1}\n", 30, ""), "aliases make"},
        {repeated("", "%TAG !#! x\n", 60000, "---\n"), "%TAG"},
        {repeated(wide_provider, " a#:\n", 50000, ""), "larger than the limit of 4 MiB"},
        {repeated("model: local/", "m", 3000, "\nagents: {a}"), "longer than 2048"},
        {repeated("agents: {a: {command: [", "w,", 4097, "]}}"), "more than 4096 words"},
        {repeated(TOP "providers: {xai: {headers_env: {", "H#: V,", 65, "}}}"), "64 headers"},
        {repeated(TOP "steps: [", "writer,critic,", 50000, "]"), NULL},
        {repeated("model: local/m\nagents: {a, b}\nsteps: [", "a,b,", 120000, "]"), "4 MiB"},
        {repeated(TOP, "\n", PIPELINE_FILE_BYTES_MAX - strlen(TOP), ""), NULL},
        {repeated(TOP, "\n", PIPELINE_FILE_BYTES_MAX - strlen(TOP), "\n"), "limit of 1 MiB"},
        {repeated(repeated(TOP "x-a: ", "[", 63, ""), "]", 63, ""), NULL},
        {repeated("model: openai/gpt-5\nagents:\n", " a#:\n", 1000, ""), NULL},
        {repeated("model: openai/gpt-5\nagents:\n", " a#:\n", 1001, ""), "1000 participants"},
        {repeated("agents: {a: {tools: [", "t#,", 129, "]}}"), "more than 128 names"},
        {repeated("agents: {a: {command: [sh, -c, '", "x.sh \"$(y#)\";", 50000, "']}}"), NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t start_ms = clock_monotonic_ms();
        if (cases[i].says) {
            const char *error = refusal_of(cases[i].file);
            assert_contains(error, cases[i].says);
        } else {
            load_text(cases[i].file);
        }
        assert_in_range(clock_monotonic_ms() - start_ms, 0, QUICK_MS);
    }
}

static void a_damaged_file_loads_or_gets_one_line(UNUSED void **state)
{
    static const char *const originals[] = {
        "x-a: &a {max_tokens: 5}\nmodel: '${M:-lab/m}'\nprices: {lab/m: {input: 1, output: 2}}\n"
        "providers:\n  lab: {api: anthropic, base_url: 'http://h', headers_env: {A: B}}\n"
        "agents:\n  é: {<<: *a}\n  b: {command: [cat, ./x], env: [C]}\nsteps: [é, b]\n",
        "tools: {t: {command: [sh, -c, 'cd a; \"$(b)\" <c 2>d'], parameters: {type: object}},\n"
        "  s: {mcp: {url: 'http://h'}}}\nagents: {a: {model: local/m, tools: [t, s], deny: [s],\n"
        "  sandbox: {read: [a]}, output_schema: {items: {$ref: '#'}, enum: [1.5, 0x1, ~]}}}\n",
        ("{\"agents\": {\"a\": {\"command\": [\"\\\"\\u00e9\", 1, null]}}, \"output_from\": "
         "[\"a\"]}"),
    };
    static const char damage[] = "{}[],:&*!|'\"\\$#-? \n\t0a/\xC3";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int loaded = 0;
    for (int i = 0; i < 4000; i++) {
        g_autoptr(GString) text = g_string_new(originals[i % G_N_ELEMENTS(originals)]);
        int at = g_rand_int_range(random, 0, (int)text->len - 4);
        g_string_erase(text, at, g_rand_int_range(random, 0, 5));
        g_string_insert_len(text, at, &damage[g_rand_int_range(random, 0, sizeof damage - 1)],
                            i % 4 > 0);
        if (try_text(text->str))
            loaded++;
        else if (!g_regex_match_simple("^p\\.yaml:[0-9]+: .+\\z", fixture.err.text, 0, 0))
            fail_msg("\"%s\" for:\n%s", fixture.err.text, text->str);
    }
    assert_in_range(loaded, 100, 3900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_mistake_is_named),
        FIXTURE_TEST(a_wrong_path_is_named),
        FIXTURE_TEST(files_on_either_side_of_a_limit_are_quick),
        FIXTURE_TEST(a_damaged_file_loads_or_gets_one_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
