/* What is read out of a model's text and arguments, and out of a server's token count. */
#include "actors/kinds/agent/coercion.h"
#include "actors/kinds/agent/model_text.h"
#include "actors/kinds/agent/truncation.h"
#include "tests/unit/model/fixture.h"

static const struct json_row {
    const char *name, *text, *bare; /* NULL if none is found */
} json_rows[] = {
    {"a fence alone", "```\n[1]\n```", "[1]"},
    {"a fence on one line", "So: ```json {'a':1}```", "{'a':1}"},
    {"a fence between sentences", "See [1].\n```json\n{'a':1}\n```\nOr {not}.", "{'a':1}"},
    {"a fence inside a string", "So:\n```json\n{'a':'```c x```'}\n```", "{'a':'```c x```'}"},
    {"a block of code beside it", "```sh\nls\n```\ngave\n```\n{'a':1}\n```", "{'a':1}"},
    {"an object in a sentence", "It is {'a':{'b':1}}, I think.", "{'a':{'b':1}}"},
    {"two blocks", "```\n{'a':1}\n```\nor\n```\n{'a':2}\n```"},
    {"an example beside a broken answer", "```\n{'a':1}\n```\nso\n```\n{'a':\n```"},
    {"two objects", "{'a':1} or {'a':2}"},
    {"an object in a broken list", "[{'a':1},"},
    {"braces the wrong way round", "a } b {"},
};

static void finds_json(void **state)
{
    const struct json_row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    struct error err;
    const char *bare;
    json_auto_t *value = parse_model_json(quoted(arena, row->text), &bare, arena, &err);
    assert_int_equal(value != NULL, row->bare != NULL);
    if (value)
        assert_string_equal(bare, quoted(arena, row->bare));
}

static const struct call_row {
    const char *name, *text;
    bool is_call;
} call_rows[] = {
    {"bare JSON", "{'name':'look','parameters':{'a':1}}", true},
    {"two in a row", "{'name':'look','arguments':{}}\n{'name':'look','arguments':{}}", true},
    {"fenced, as an API has it", "```json\n[{'type':'function','function':{'name':'look'}}]\n```",
     true},
    {"Qwen's tags after a sentence", "I will look.\n<function=look>\n</function>", true},
    {"Claude's tags", "<function_calls>\n<invoke name='look'></invoke></function_calls>", true},
    {"Mistral's marks", "[TOOL_CALLS]look[ARGS]{}", true},
    {"Kimi's marks", "<|tool_call_begin|>functions.look:0<|tool_call_end|>", true},
    {"Python", "[look(a=1)]", true},
    {"a name and JSON", "look {'a':1}", true},
    {"a tool that was not offered", "{'name':'looks','arguments':{}}"},
    {"data that names a tool", "{'name':'look','count':3}"},
    {"a choice that names a tool", "{'action':'look'}"},
    {"a sentence", "look (as you asked) found nothing (sorry)"},
    {"an explanation", "Write this:\n```\n<tool_call>look</tool_call>\n```\n(as shown)"},
    {"nothing", " "},
};

static void finds_written_calls(void **state)
{
    const struct call_row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    const struct tool_offer tools[] = {{"other"}, {"look"}};
    const char *found =
        find_written_call(quoted(arena, row->text), (struct tool_offer_list){tools, 2});
    assert_ptr_equal(found, row->is_call ? tools[1].name : NULL);
}

#define TYPE(name) "{'type':'" name "'}"

/* The schema and the values are those of the one argument, "a". */
static const struct coercion_row {
    const char *name, *schema, *written, *meant; /* NULL if it is left alone */
} coercion_rows[] = {
    {"an integer", TYPE("integer"), "'5'", "{'a':5}"},
    {"every digit of a number", TYPE("number"), "'1735689600.1234567891'",
     "{'a':1735689600.1234567891}"},
    {"Python's truth", TYPE("boolean"), "'True'", "{'a':true}"},
    {"a list, and what is in it", "{'type':'array','items':" TYPE("integer") "}", "'[\\'1\\', 2]'",
     "{'a':[1,2]}"},
    {"an optional reference", "{'anyOf':[{'$ref':'#/$defs/point'}," TYPE("null") "]}", "{'x':'1'}",
     "{'a':{'x':1}}"},
    {"an enum of numbers", "{'enum':[1,2]}", "'2'", "{'a':2}"},
    {"a null that is not allowed", TYPE("string"), "null", "{}"},
    {"a null that is", "{'type':['string','null']}", "null"},
    {"a string that is allowed", "{'type':['integer','string']}", "'5'"},
    {"no type", "{}", "'5'"},
    {"a fraction for an integer", TYPE("integer"), "'5.5'"},
    {"a number with a leading zero", TYPE("integer"), "'007'"},
    {"a number for a string", TYPE("string"), "5"},
    {"a word for a list", TYPE("array"), "'x'"},
    {"a key twice", TYPE("object"), "'{\\'x\\':1,\\'x\\':2}'"},
    {"two objects to choose from", "{'anyOf':[{'$ref':'#/$defs/point'}," TYPE("object") "]}",
     "{'x':'1'}"},
    {"references that loop", "{'anyOf':[{'$ref':'#/properties/a'},{'$ref':'#/properties/a'}]}",
     "'5'"},
};

static void coerces(void **state)
{
    const struct coercion_row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    const char *schema = arena_printf(
        arena, "{'properties':{'a':%s},'$defs':{'point':{'type':'object','properties':{'x':%s}}}}",
        row->schema, TYPE("integer"));
    const char *written = quoted(arena, arena_printf(arena, "{'a': %s}", row->written));
    assert_string_equal(coerce_arguments(written, quoted(arena, schema), arena),
                        row->meant ? quoted(arena, row->meant) : written);
}

static void arguments_inside_a_string_are_taken_out(UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_create();
    assert_string_equal(coerce_arguments("\"{\\\"a\\\": 1}\"", "{}", arena), "{\"a\":1}");
}

/* The prompt is one message: the phrase, 1,000 times. */
static const struct truncation_row {
    const char *name, *phrase;
    int64_t counted, window;
    bool was_truncated;
} truncation_rows[] = {
    {"whole", "it was a bright morning ", 5000, 8192},
    {"whole, and nearly the window", "it was a bright morning ", 5000, 5120},
    {"whole, with much indentation", "                        x\n", 3000, 4096},
    {"fewer tokens than words", "it was a bright morning ", 4000, 0, true},
    {"halved", "        }\n    x;\n", 2050, 4096, true},
    {"cut to the window", "x = {};\n", 4096, 4096, true},
    {"one endless word", "abcdefghijklmnopqrstuvwxyzabcdefghijklmn", 4096, 0, true},
};

static void tells_truncation(void **state)
{
    const struct truncation_row *row = *state;
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 1000; i++)
        g_string_append(text, row->phrase);
    struct prompt prompt = {.entries = {&(struct entry){.role = ROLE_USER, .text = text->str}, 1}};
    assert_int_equal(prompt_was_truncated(&prompt, row->counted, row->window), row->was_truncated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(arguments_inside_a_string_are_taken_out)};
    int failed = RUN_ROWS(json_rows, finds_json) + RUN_ROWS(call_rows, finds_written_calls) +
                 RUN_ROWS(coercion_rows, coerces) + RUN_ROWS(truncation_rows, tells_truncation);
    return failed + cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
