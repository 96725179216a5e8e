/* The parts of the MCP client that do no I/O. The JSON here has ' for ". */
#include "tests/unit/unit.h"

#include "actors/tools/mcp/headers.h"
#include "actors/tools/mcp/parameters.h"
#include "actors/tools/mcp/render.h"
#include "actors/tools/mcp/tool_index.h"

struct example {
    const char *given, *expected;
};

static char *requote(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}

static json_t *parse(const char *text)
{
    g_autofree char *quoted = requote(text);
    json_t *value = json_loads(quoted, JSON_DECODE_ANY, NULL);
    assert_non_null(value);
    return value;
}

static void check(char *(*convert)(const json_t *), const struct example *examples)
{
    for (const struct example *example = examples; example->given; example++) {
        json_auto_t *given = parse(example->given);
        g_autofree char *actual = convert(given);
        g_autofree char *expected = requote(example->expected);
        assert_string_equal(actual, expected);
    }
}

static void results_become_text(UNUSED void **state)
{
    static const struct example examples[] = {
        {"{}", "[no content]"},
        {"{'content':[{'type':'text','text':'a'},{'type':'text','text':'b'}]}", "a\nb"},
        {"{'content':[{'type':'text','text':'a'}],'structuredContent':{'n':1}}", "a\n{'n':1}"},
        {"{'content':[{'type':'text','text':'a'}],'structuredContent':{'result':'a'}}", "a"},
        {"{'content':[{'type':'text','text':'[1.0, 2]'}],'structuredContent':[1,2]}", "[1.0, 2]"},
        {"{'content':[{'type':'text','text':'a'},{'type':'text','text':'2'}],"
         "'structuredContent':{'result':['a',2]}}",
         "a\n2"},
        {"{'content':[],'structuredContent':[1,false]}", "[1,false]"},
        {"{'content':[{'type':'image','mimeType':'image/png','data':'AAAAAA=='}],"
         "'structuredContent':{'n':1}}",
         "[image not shown, image/png, 4 bytes]\n{'n':1}"},
        {"{'content':[{'type':'audio','data':'AAAA'}]}", "[audio not shown, 3 bytes]"},
        {"{'content':[{'type':'resource_link','uri':'x:1','name':'one'}]}", "[link to x:1, one]"},
        {"{'content':[{'type':'resource','resource':{'uri':'x:1','text':'a'}}]}",
         "[resource x:1]\na"},
        {"{'content':[{'type':'resource','resource':{'uri':'x:1','blob':'AAA='}}]}",
         "[resource not shown, x:1, 2 bytes]"},
        {"{'content':[{'type':'smell'}]}", "[content of the type 'smell' not shown]"},
        {0},
    };
    check(render_result, examples);
}

static void schemas_become_plain_objects(UNUSED void **state)
{
    static const struct example examples[] = {
        {"null", "{'type':'object','properties':{}}"},
        {"{'$schema':'x','type':'object','required':null}", "{'type':'object','properties':{}}"},
        {"{'properties':{'a':{'type':['array','null']},'$schema':{'x-mcp-header':'A'}}}",
         "{'properties':{'a':{'type':['array','null'],'items':{}},'$schema':{}},'type':'object'}"},
        {"{'properties':{'a':{'type':'array','items':[{'exclusiveMinimum':true}]}}}",
         "{'properties':{'a':{'type':'array','prefixItems':[{}],'items':{}}},'type':'object'}"},
        {"{'oneOf':[{'properties':{'a':{}},'required':['a']},{'properties':{'b':{}}}]}",
         "{'type':'object','properties':{'a':{},'b':{}}}"},
        {"{'$ref':'#/$defs/A','$defs':{'A':{'properties':{'a':{}},'required':['a']}}}",
         "{'$defs':{'A':{'properties':{'a':{}},'required':['a']}},'type':'object',"
         "'properties':{'a':{}},'required':['a']}"},
        {"{'$ref':'#/$defs/Missing'}", "{'type':'object','properties':{}}"},
        {0},
    };
    check(parameters_for_model, examples);
}

static char *mirror(const json_t *arguments)
{
    json_auto_t *schema = parse("{'properties':{'a':{'x-mcp-header':'A'},"
                                "'in':{'properties':{'b':{'x-mcp-header':'B'}}}}}");
    json_auto_t *request = json_pack("{s:{s:O}}", "params", "arguments", arguments);
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GArray) headers = g_array_new(FALSE, FALSE, sizeof(struct http_header));
    headers_mirror(headers, request, schema, arena);
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < headers->len; i++) {
        struct http_header header = g_array_index(headers, struct http_header, i);
        g_string_append_printf(out, "%s: %s;", header.name, header.value);
    }
    return g_string_free(out, FALSE);
}

static void arguments_become_headers(UNUSED void **state)
{
    static const struct example examples[] = {
        {"{'a':null,'other':1}", ""},
        {"{'a':'two words'}", "Mcp-Param-A: two words;"},
        {"{'a':-7,'in':{'b':true}}", "Mcp-Param-A: -7;Mcp-Param-B: true;"},
        {"{'a':'é'}", "Mcp-Param-A: =?base64?w6k=?=;"},
        {"{'a':' a'}", "Mcp-Param-A: =?base64?IGE=?=;"},
        {"{'a':'\\r\\nX'}", "Mcp-Param-A: =?base64?DQpY?=;"},
        {"{'a':'=?base64?a?='}", "Mcp-Param-A: =?base64?PT9iYXNlNjQ/YT89?=;"},
        {0},
    };
    check(mirror, examples);
}

static int add_names(struct tool_index *tool_index, const json_t *names, struct error *err)
{
    json_auto_t *page = json_pack("{s:[]}", "tools");
    for (size_t i = 0; i < json_array_size(names); i++)
        json_array_append_new(member(page, "tools"),
                              json_pack("{s:O}", "name", json_array_get(names, i)));
    const char *cursor;
    return tool_index_add_page(tool_index, page, &cursor, err);
}

static char *offer(const json_t *names)
{
    struct tool_index *tool_index = tool_index_create();
    struct error err;
    assert_int_equal(add_names(tool_index, names, &err), 0);
    struct mcp_tool_list tools = tool_index_offer(tool_index, "s", NULL);
    GString *out = g_string_new(NULL);
    EACH (tool, tools)
        g_string_append_printf(out, "%s;", tool->offered_name);
    tool_index_destroy(tool_index);
    return g_string_free(out, FALSE);
}

#define FIFTY "01234567890123456789012345678901234567890123456789"

static void names_are_safe_unique_and_stable(UNUSED void **state)
{
    static const struct example examples[] = {
        {"['a-b','c.d','a-b','',7]", "s__a-b;s__c_d;"},
        {"['a.b','a_b']", "s__a_b_f7700fde;s__a_b;"},
        {"['a_b','a.b']", "s__a_b;s__a_b_f7700fde;"},
        {"['a.b','a_b','a_b_f7700fde']", "s__a_b_7b71a0a2;s__a_b;s__a_b_f7700fde;"},
        {"['" FIFTY "abcdefghijk']", "s__" FIFTY "abcdefghijk;"},
        {"['" FIFTY "abcdefghijkl']", "s__" FIFTY "ab_2ec1a53b;"},
        {0},
    };
    check(offer, examples);
}

static void the_number_of_tools_is_limited(UNUSED void **state)
{
    json_auto_t *names = json_array();
    for (int i = 0; i < TOOL_INDEX_TOOLS_MAX; i++)
        json_array_append_new(names, json_sprintf("%d", i));
    json_auto_t *one_more = parse("['a']");
    struct tool_index *tool_index = tool_index_create();
    struct error err;
    assert_int_equal(add_names(tool_index, names, &err), 0);
    assert_int_equal(add_names(tool_index, one_more, &err), -1);
    assert_string_equal(err.text, "lists more than 1000 tools");
    tool_index_destroy(tool_index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_become_text),
        cmocka_unit_test(schemas_become_plain_objects),
        cmocka_unit_test(arguments_become_headers),
        cmocka_unit_test(names_are_safe_unique_and_stable),
        cmocka_unit_test(the_number_of_tools_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
