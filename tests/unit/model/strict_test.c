#include "actors/model/strict.h"
#include "tests/unit/model/fixture.h"

#define OBJECT_OF(schema)                                                                          \
    "{'type':'object','additionalProperties':false,'required':['a'],'properties':{'a':" schema "}" \
    "}"
#define NESTED_5(schema) OBJECT_OF(OBJECT_OF(OBJECT_OF(OBJECT_OF(OBJECT_OF(schema)))))

static const struct row {
    const char *name, *schema;
    bool openai, anthropic;
} rows[] = {
    {"closed and required", OBJECT_OF("{'type':'string','enum':['x']}"), true, true},
    {"a union", OBJECT_OF("{'anyOf':[{'type':'string'},{'type':'null'}]}"), true, true},
    {"a list", OBJECT_OF("{'type':'array','items':{'type':['string','null']}}"), true, true},
    {"bounds", OBJECT_OF("{'type':'integer','minimum':0}"), true, false},
    {"recursion", OBJECT_OF("{'$ref':'#'}"), true, false},
    {"an optional property",
     "{'type':'object','additionalProperties':false,'properties':{'a':{'type':'string'}}}", false,
     true},
    {"an open object", "{'type':'object','properties':{}}"},
    {"an open object in a list", OBJECT_OF("{'type':'array','items':{'type':['object','null']}}")},
    {"an open object in a union", OBJECT_OF("{'anyOf':[{'type':'object'}]}")},
    {"a list of anything", OBJECT_OF("{'type':'array'}")},
    {"no type", OBJECT_OF("{}")},
    {"a boolean schema", OBJECT_OF("true")},
    {"a condition", OBJECT_OF("{'type':'string','not':{'const':'x'}}")},
    {"an unknown format", OBJECT_OF("{'type':'string','format':'colour'}")},
    {"a list at the root", "{'type':'array','items':{'type':'string'}}"},
    {"too deep", NESTED_5(NESTED_5("{'type':'string'}"))},
};

static void is_judged(void **state)
{
    const struct row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    json_auto_t *schema = loose_parse_object(quoted(arena, row->schema));
    assert_non_null(schema);
    assert_int_equal(strict_accepts(CHAT, schema), row->openai);
    assert_int_equal(strict_accepts(ANTHROPIC, schema), row->anthropic);
}

int main(void)
{
    return RUN_ROWS(rows, is_judged) != 0;
}
