/* composition_test.c - delegates, handoffs and sub-pipelines in a pipeline file. */
#include <sys/stat.h>

#include "common/pipeline/pipeline.h"
#include "tests/unit/loader/fixture.h"

/* The first agent is on line 3. */
#define TOP "model: local/m\nagents:\n"
#define SUB(keys) "  s: {pipeline: sub.yaml" keys "}\n"
#define OK_FIELD "output_schema: {properties: {ok: {type: boolean}}, required: [ok]}"
#define ROUTE "steps: [a, {route: {agent: a, field: ok, cases: {true: []}}}]"

static void write_sub_pipelines(void)
{
    write_file("sub.yaml",
               TOP "  first: {delegates: [helper]}\n  helper:\n  last: {" OK_FIELD "}\n"
                   "inputs:\n  claim: {type: string}\n  tries: {type: integer, default: 1}\n",
               0644);
    write_file("file.yaml", TOP "  a:\ninputs: {doc: {type: file}}", 0644);
    write_file("back.yaml", TOP "  a: {pipeline: ./p.yaml}", 0644);
    write_file("typo.yaml", TOP "  a: {instruction: x}", 0644);
    write_file("budget.yaml", TOP "  a:\nbudget: 1", 0644);
    write_file("notify.yaml", TOP "  a:\nnotify: {command: [cat]}", 0644);
    write_file("mute.yaml", TOP "  a:\nintermediate_output_from: [a]", 0644);
}

static const struct refusal {
    const char *file, *place, *says;
} refusals[] = {
    {TOP "  a: {delegates: [bob]}\n  bobo:", "p.yaml:3", "did you mean \"bobo\"?"},
    {TOP "  a: {delegates: [a]}", "p.yaml:3", "cycle"},
    {TOP "  z:\n  a:\n    delegates: [b]\n  b: {handoffs: [a]}", "p.yaml:5", "cycle"},
    {TOP "  a: {delegates: [b, b]}\n  b:", "p.yaml:3", "list it once"},
    {TOP "  a: {delegates: [shell]}\n  shell:", "p.yaml:3", "built-in"},
    {TOP "  a: {delegates: [b c]}\n  b c:", "p.yaml:3", "up to 64 ASCII"},
    {TOP "  a: {handoffs: [é]}\n  é:", "p.yaml:3", "up to 52 ASCII"},
    {TOP "  a: {delegates: [b], tools: [b]}\n  b:\ntools: {b: {command: [cat]}}", "p.yaml:3",
     "rename one"},
    {TOP "  a: {handoffs: [b]}\n  b: {command: [cat]}", "p.yaml:3", "delegate to it instead"},
    {TOP "  a: {handoffs: [a]}", "p.yaml:3", "itself"},
    {TOP "  a: {delegates: [b]}\n  b: {every: 5m}", "p.yaml:3", "never ends"},
    {TOP "  a: {command: [cat], delegates: [b]}\n  b:", "p.yaml:3", "a key of a model agent"},
    {TOP "  z:\n  a: {delegates: [b]}\n  b: {prompt: '${{ agents.z.text }}'}", "p.yaml:5",
     "delegated task"},
    {TOP "  a: {handoffs: [b]}\n  b: {prompt: '${{ agents.a.text }}'}", "p.yaml:4",
     "may not have run"},
    {TOP "  a: {handoffs: [b], " OK_FIELD "}\n  b:\n" ROUTE, "p.yaml:5", "the same field \"ok\""},
    {TOP "  a: {handoffs: [b], " OK_FIELD "}\n  b: {handoffs: [c], " OK_FIELD "}\n"
         "  c: {output_schema: {properties: {ok: {type: boolean}}}}\n" ROUTE,
     "p.yaml:6", "\"c\" can take over"},
    {TOP "  a: {handoffs: [b], " OK_FIELD "}\n  b:\n  c: {prompt: '${{ agents.a.data }}'}",
     "p.yaml:5", "the same output_schema"},
    {TOP SUB(""), "p.yaml:3", "needs a value for its input \"claim\""},
    {TOP SUB(", with: {clam: x}"), "p.yaml:3", "no input \"clam\""},
    {TOP SUB(", with: {claim: x, tries: many}"), "p.yaml:3", "\"tries\" is not valid"},
    {TOP SUB(", with: {claim: '${{ inputs.claim }}'}"), "p.yaml:3", "unknown input"},
    {TOP SUB(", with: {claim: '${{ agents.a.text }}'}") "  a:", "p.yaml:3", "may not have run"},
    {TOP SUB(", timeout_s: 5"), "p.yaml:3", "is a pipeline"},
    {TOP SUB(", with: {claim: x}") "  s/x:", "p.yaml:4", "belong to that pipeline"},
    {TOP "  a: {with: {x: 1}}", "p.yaml:3", "add \"pipeline\""},
    {TOP "  a: {pipeline: }", "p.yaml:3", "names no file"},
    {TOP "  a: {pipeline: none.yaml}", "p.yaml:3", "none.yaml: cannot read"},
    {TOP "  a: {pipeline: p.yaml}", "p.yaml:3", "include itself"},
    {TOP "  a: {pipeline: back.yaml}", "back.yaml:3", "include itself"},
    {TOP "  a: {pipeline: typo.yaml}", "typo.yaml:3", "instructions"},
    {TOP "  a: {pipeline: mute.yaml}", "p.yaml:3", "no final output"},
    {TOP "  a: {pipeline: notify.yaml}", "notify.yaml:4", "move this to \"p.yaml\""},
    {TOP "  a: {pipeline: budget.yaml}", "budget.yaml:4", "as strict"},
    {TOP "  a: {pipeline: budget.yaml}\nbudget: 2", "budget.yaml:4", "as strict"},
    {TOP "  a: {delegates: [b]}\n  b: {pipeline: file.yaml}", "p.yaml:3", "its file input"},
    {TOP "  b: {pipeline: file.yaml, with: {doc: a.md}}", "p.yaml:3", "not its path"},
    {TOP "  a123456789b123456789c123456789d123456789e123456789f123456789: {pipeline: sub.yaml}",
     "p.yaml:3", "longer than 64 bytes"},
};

static void each_mistake_is_named_with_its_place(UNUSED void **state)
{
    write_sub_pipelines();
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        const char *error = refusal_of(refusals[i].file);
        assert_contains(error, refusals[i].says);
        assert_contains(error, arena_printf(fixture.arena, "%s: ", refusals[i].place));
    }
}

static const struct pipeline *load_checked(const char *text)
{
    const struct pipeline *pipeline = load_text(text);
    if (pipeline_check(pipeline, &fixture.err) < 0)
        fail_msg("%s", fixture.err.text);
    return pipeline;
}

static const char *steps_of(const struct step *flow)
{
    const char **names = arena_new(fixture.arena, const char *, flow->steps.count);
    for (size_t i = 0; i < flow->steps.count; i++)
        names[i] = flow->steps.items[i].agent;
    return joined((struct texts){names, flow->steps.count});
}

static const char *agents_of(const struct pipeline *pipeline)
{
    const char **names = arena_new(fixture.arena, const char *, pipeline->agents.count);
    for (size_t i = 0; i < pipeline->agents.count; i++)
        names[i] = pipeline->agents.items[i].name;
    return joined((struct texts){names, pipeline->agents.count});
}

static void an_agent_that_only_works_for_another_is_no_default_step(UNUSED void **state)
{
    const struct pipeline *pipeline =
        load_checked(TOP "  finder:\n  desk: {delegates: [finder], handoffs: [billing]}\n"
                         "  billing: {handoffs: [desk]}\n  titler:");
    assert_string_equal(steps_of(pipeline->flow), "desk|titler");
    assert_string_equal(agents_of(pipeline), "finder|desk|billing|titler");
}

static void four_levels_of_delegates_are_allowed_and_five_are_not(UNUSED void **state)
{
#define CHAIN "  b: {delegates: [c]}\n  c: {delegates: [d]}\n  d: {delegates: [e]}\n"
    load_checked(TOP "  a: {delegates: [b]}\n" CHAIN "  e:");
    assert_contains(refusal_of(TOP "  a: {delegates: [b]}\n" CHAIN "  e: {delegates: [f]}\n  f:"),
                    "p.yaml:3: delegates and pipelines nest more than 4 deep");
}

static void a_delegate_becomes_a_complete_tool(UNUSED void **state)
{
    write_sub_pipelines();
    const struct agent *lead =
        load_checked(TOP "  a: {delegates: [b, c, s], handoffs: [b]}\n  b: {description: Finds}\n"
                         "  c: {command: [cat]}\n" SUB(", with: {tries: 3}"))
            ->agents.items;
    const struct tool *tools = lead->tools.items;
    assert_int_equal(lead->max_delegations, 50);
    assert_string_equal(tools[0].description, "Finds");
    assert_contains(tools[0].parameters, "\"required\":[\"task\"]");
    assert_true(tools[0].idempotent && !tools[1].idempotent && !tools[2].idempotent);
    assert_string_equal(tools[2].parameters,
                        "{\"type\":\"object\",\"properties\":{\"claim\":{\"type\":\"string\"}},"
                        "\"required\":[\"claim\"],\"additionalProperties\":false}");
    assert_string_equal(tools[3].name, "transfer_to_b");
    assert_int_equal(tools[3].kind, TOOL_HANDOFF);
}

static void a_sub_pipelines_participants_join_under_its_name(UNUSED void **state)
{
    write_sub_pipelines();
    write_file("middle.yaml", TOP SUB(", with: {claim: 1.10}"), 0644);
    const struct pipeline *pipeline =
        load_checked(TOP "  a: {pipeline: middle.yaml}\napprove: [a]\n" ROUTE);
    assert_string_equal(agents_of(pipeline), "a|a/s|a/s/first|a/s/helper|a/s/last");
    const struct sub_pipeline *inner = pipeline_agent(pipeline, "a/s")->pipeline;
    assert_string_equal(steps_of(inner->flow), "a/s/first|a/s/last");
    assert_string_equal(inner->with, "{\"claim\":\"1.10\"}");
    const struct agent *first = pipeline_agent(pipeline, "a/s/first");
    assert_string_equal(first->tools.items->name, "helper");
    assert_string_equal(first->tools.items->target, "a/s/helper");
    assert_true(!first->approve && pipeline_agent(pipeline, "a/s/last")->approve);
}

static void the_files_share_their_safeguards(UNUSED void **state)
{
    mkdir("lib", 0755);
    write_file("lib/run.sh", "", 0755);
    write_file("lib/in.yaml",
               "agents:\n  run: {command: [./run.sh], env: [INNER_TOKEN]}\n  make: {command: "
               "[make]}\nbudget: 2",
               0644);
    set_variable("INNER_TOKEN", "made-up-value");
    const char *text = TOP "  a: {tools: [write_file]}\n  in: {pipeline: lib/in.yaml}\nbudget: 1";
    const struct pipeline *pipeline = load_checked(text);
    assert_contains(joined(pipeline->secret_env), "INNER_TOKEN");
    assert_string_equal(joined(pipeline->expected_env), "INNER_TOKEN");
    assert_contains(joined(pipeline->protected), in_directory("lib/in.yaml"));
    assert_contains(joined(pipeline->protected), in_directory("lib/run.sh"));
    assert_non_null(pipeline_agent(pipeline, "in/make")->command->sandbox);
    fixture.options.for_fleet = true;
    assert_string_equal(joined(load_checked(text)->protected),
                        "./lib/in.yaml|./lib/run.sh|./p.yaml");
    fixture.options.is_from_network = true;
    assert_contains(refusal_of(text), "cannot read a file");
}

static void files_that_multiply_are_refused(UNUSED void **state)
{
    write_file("0.yaml", TOP "  a:", 0644);
    for (int level = 1; level <= 4; level++) {
        g_autoptr(GString) text = g_string_new(TOP);
        for (int i = 0; i < 200; i++)
            g_string_append_printf(text, "  a%d: {pipeline: %d.yaml}\n", i, level - 1);
        write_file(arena_printf(fixture.arena, "%d.yaml", level), text->str, 0644);
    }
    assert_null(try_path("4.yaml"));
    assert_contains(fixture.err.text, "more than 1000 participants");
}

static void a_conversation_keeps_those_that_its_agent_can_reach(UNUSED void **state)
{
    fixture.options.for_conversation = true;
    const struct pipeline *pipeline = load_checked(
        TOP "  finder: {prompt: '${{ task }} ${{ inputs.x }}'}\n  desk: {handoffs: [billing]}\n"
            "  billing: {delegates: [finder], handoffs: [desk], prompt: '${{ inputs.y }}'}\n"
            "  wc: {command: [wc]}\ninputs: {x: {}, y: {}}");
    assert_string_equal(agents_of(pipeline), "desk|finder|billing");
    assert_null(pipeline_agent(pipeline, "billing")->prompt);
    assert_true(!pipeline->inputs.items[0].is_optional && pipeline->inputs.items[1].is_optional);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_mistake_is_named_with_its_place),
        FIXTURE_TEST(an_agent_that_only_works_for_another_is_no_default_step),
        FIXTURE_TEST(four_levels_of_delegates_are_allowed_and_five_are_not),
        FIXTURE_TEST(a_delegate_becomes_a_complete_tool),
        FIXTURE_TEST(a_sub_pipelines_participants_join_under_its_name),
        FIXTURE_TEST(the_files_share_their_safeguards),
        FIXTURE_TEST(files_that_multiply_are_refused),
        FIXTURE_TEST(a_conversation_keeps_those_that_its_agent_can_reach),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
