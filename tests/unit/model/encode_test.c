#include "tests/unit/model/fixture.h"

/* clang-format off */
#define LIST(type, ...) {(type[]){__VA_ARGS__}, sizeof(type[]){__VA_ARGS__} / sizeof(type)}
#define ENTRIES(...) .entries = LIST(const struct entry, __VA_ARGS__)
#define USER(author, words) {.role = ROLE_USER, .agent = (author), .text = (words)}
#define TASK USER(NULL, "task")
#define SAID(words) {.role = ROLE_ASSISTANT, .reply = &(const struct reply){.text = (words)}}
#define CALLED(...)                                                                                \
    {.role = ROLE_ASSISTANT,                                                                       \
     .reply = &(const struct reply){.text = "", .calls = LIST(const struct tool_call, __VA_ARGS__)}}
#define RESULT(id, words) {.role = ROLE_TOOL, .call_id = (id), .text = (words)}
/* clang-format on */
#define TOOLS .tools = LIST(const struct tool_offer, {"f", "Does f", "{}"})

#define STRICT_SCHEMA "{\"type\":\"object\",\"properties\":{},\"additionalProperties\":false}"
#define OPEN_SCHEMA "{\"type\":\"object\"}"
#define NO_PARAMETERS "{'type':'object','properties':{}}"
#define MARK "'cache_control':{'type':'ephemeral'}"

static const struct prompt plain = {ENTRIES(TASK)};
static const struct prompt relay = {"Edit.", ENTRIES(TASK, USER("writer", "draft"))};
static const struct prompt tool_turn = {
    "Work.", TOOLS,
    ENTRIES(TASK, CALLED({"call.1", "f", "{\"a\":1}"}), RESULT("call.1", "ok"), USER(NULL, "on"))};
static const struct prompt blanks = {
    " \n", ENTRIES(USER(NULL, " "), SAID("\n"), USER("w", ""), SAID("a"), SAID("b"), TASK)};
static const struct prompt disorder = {
    ENTRIES(TASK, CALLED({"a", "f", "{\"cut"}, {"b", "f", "{}"}, {"c", "f", "{}"}), RESULT("b", ""),
            USER(NULL, "note"), RESULT("a", "one"), RESULT("z", "stray"))};
static const struct prompt strict = {ENTRIES(TASK), .reply_schema = STRICT_SCHEMA};
static const struct prompt open = {"Work.", ENTRIES(TASK), .reply_schema = OPEN_SCHEMA};
static const struct prompt strict_with_tools = {ENTRIES(TASK), TOOLS,
                                                .reply_schema = STRICT_SCHEMA};

static const struct row {
    const char *name, *provider;
    enum api api;
    const struct prompt *prompt;
    const char *has, *lacks;
    const char *model, *base_url;
} rows[] = {
    {"chat: a whole relay", "lab", CHAT, &relay,
     "{'model':'m','stream':true,'max_tokens':100,'temperature':0.7,"
     "'stream_options':{'include_usage':true},'messages':[{'role':'system','content':'Edit.'},"
     "{'role':'user','content':'task\\n\\n[writer]:\\ndraft'}]}"},
    {"chat: a tool turn", "lab", CHAT, &tool_turn,
     "'tools':[{'type':'function','function':{'name':'f','description':'Does f',"
     "'parameters':" NO_PARAMETERS "}}],'messages':[{'role':'system','content':'Work.'},"
     "{'role':'user','content':'task'},{'role':'assistant','content':null,'tool_calls':["
     "{'id':'call.1','type':'function','function':{'name':'f','arguments':'{\\'a\\':1}'}}]},"
     "{'role':'tool','tool_call_id':'call.1','content':'ok'},{'role':'user','content':'on'}]}"},
    {"responses: a whole tool turn", "openai", RESPONSES, &tool_turn,
     "{'model':'m','stream':true,'max_output_tokens':100,'temperature':0.7,'store':false,"
     "'include':['reasoning.encrypted_content'],'tools':[{'type':'function','strict':false,"
     "'name':'f','description':'Does f','parameters':" NO_PARAMETERS "}],'instructions':'Work.',"
     "'input':[{'role':'user','content':'task'},"
     "{'type':'function_call','call_id':'call.1','name':'f','arguments':'{\\'a\\':1}'},"
     "{'type':'function_call_output','call_id':'call.1','output':'ok'},"
     "{'role':'user','content':'on'}]}"},
    {"anthropic: a whole tool turn", "anthropic", ANTHROPIC, &tool_turn,
     "{'model':'m','stream':true,'max_tokens':100,'temperature':0.7,'tools':[{'name':'f',"
     "'description':'Does f','input_schema':" NO_PARAMETERS "}],"
     "'system':[{'type':'text','text':'Work.'," MARK "}],'messages':["
     "{'role':'user','content':[{'type':'text','text':'task'," MARK "}]},"
     "{'role':'assistant','content':[{'type':'tool_use','id':'U7737bDDD','name':'f',"
     "'input':{'a':1}}]},{'role':'user','content':["
     "{'type':'tool_result','tool_use_id':'U7737bDDD','content':'ok'},"
     "{'type':'text','text':'on'," MARK "}]}]}"},
    {"a single call writes only its instructions to the cache", "anthropic", ANTHROPIC, &relay,
     "'Edit.'," MARK, "draft'," MARK},
    {"Claude through OpenRouter is marked", "openrouter", CHAT, &tool_turn,
     "'content':[{'type':'text','text':'on'," MARK "}]", .model = "anthropic/claude-haiku-4.5"},
    {"its other models are not", "openrouter", CHAT, &tool_turn, .lacks = MARK},
    {"nothing blank is sent", "lab", CHAT, &blanks,
     "'messages':[{'role':'user','content':'(empty)'},{'role':'assistant','content':'a\\n\\nb'},"
     "{'role':'user','content':'task'}]"},
    {"each call gets one result, at once", "anthropic", ANTHROPIC, &disorder,
     "[{'type':'tool_result','tool_use_id':'a','content':'one'},"
     "{'type':'tool_result','tool_use_id':'b','content':'(empty)'},"
     "{'type':'tool_result','tool_use_id':'c','content':'No result was recorded.','is_error':true},"
     "{'type':'text','text':'note\\n\\nstray',"},
    {"broken arguments are not sent back", "lab", CHAT, &disorder, .lacks = "cut"},
    {"OpenAI's cap", "openai", CHAT, &plain, "'max_completion_tokens':100", "'max_tokens'"},
    {"OpenAI under another name", "lab", CHAT, &plain, "'max_completion_tokens'",
     .base_url = "https://api.openai.com/v1"},
    {"Azure", "lab", CHAT, &plain, "'max_completion_tokens'",
     .base_url = "https://x.openai.azure.com/openai/v1?api-version=1"},
    {"Azure's other host", "lab", CHAT, &plain, "'max_completion_tokens'",
     .base_url = "https://x.services.ai.azure.com/openai/v1"},
    {"a lookalike", "lab", CHAT, &plain, "'max_tokens'",
     .base_url = "https://api.openai.com.example/v1"},
    {"a model that does not reason", "openai", RESPONSES, &plain, .lacks = "include",
     .model = "gpt-4o"},
    {"Mistral's ids and order", "mistral", CHAT, &tool_turn,
     "'tool_call_id':'U7737bDDD','content':'ok'},{'role':'assistant','content':'Noted.'},",
     "stream_options"},
    {"a Mistral model elsewhere", "lab", CHAT, &tool_turn, "Noted.", "call.1",
     .model = "Devstral-Small"},
    {"DeepSeek's reasoning", "deepseek", CHAT, &tool_turn, "'reasoning_content':''"},
    {"Gemini's signature", "gemini", CHAT, &tool_turn, "skip_thought_signature_validator"},
    {"a strict schema", "openai", CHAT, &strict,
     "{'type':'json_schema','json_schema':{'name':'reply','strict':true,'schema':" STRICT_SCHEMA,
     "system"},
    {"a schema that is not strict", "openai", RESPONSES, &open,
     "'text':{'format':{'type':'json_schema','name':'reply','strict':false,'schema':" OPEN_SCHEMA
     "}},'instructions':'Work.\\n\\nGive your answer as JSON"},
    {"Anthropic's schema", "anthropic", ANTHROPIC, &strict_with_tools,
     "'output_config':{'format':{'type':'json_schema','schema':" STRICT_SCHEMA, "system"},
    {"one that Anthropic would refuse", "anthropic", ANTHROPIC, &open, "JSON Schema",
     "output_config"},
    {"a model from before schemas", "anthropic", ANTHROPIC, &strict, "JSON Schema", "output_config",
     .model = "claude-sonnet-4-20250514"},
    {"a server with only JSON mode", "deepseek", CHAT, &strict,
     "{'type':'json_object'},'messages':[{'role':'system','content':'Give your answer as JSON"},
    {"llama.cpp's schema", "local", CHAT, &open, "{'type':'json_object','schema':" OPEN_SCHEMA},
    {"a schema that would exclude tools", "groq", CHAT, &strict_with_tools, "JSON Schema",
     "response_format"},
};

static void encodes(void **state)
{
    const struct row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    struct model *model = fixture_model(arena, row->provider, row->api);
    model->temperature = known_real(0.7);
    if (row->model)
        model->name = row->model;
    if (row->base_url)
        fixture_provider(model)->base_url = row->base_url;
    const char *body = model_encode(model, row->prompt, arena);
    if (row->has)
        assert_contains(body, quoted(arena, row->has));
    if (row->lacks)
        assert_null(strstr(body, quoted(arena, row->lacks)));
}

#define DELTA(fields) "data: {'choices':[{'delta':{" fields "}}]}\n\n"
#define CALL "'id':'c','function':{'name':'f','arguments':'{}'}"
#define ITEM(event, index, fields)                                                                 \
    "data: {'type':'response.output_item." event "','output_index':" index ",'item':{" fields      \
    "}}\n\n"
#define COMPLETED "data: {'type':'response.completed','response':{}}\n\n"
#define REASONING "'type':'reasoning','id':'r','encrypted_content':'OPAQUE'"
#define FUNCTION_CALL "'type':'function_call','call_id':'c','name':'f','arguments':'{}','id':'fc'"
#define BLOCK(event, index, fields)                                                                \
    "data: {'type':'content_block_" event "','index':" index "," fields "}\n\n"

static const struct state_row {
    const char *name, *provider;
    enum api api;
    const char *response;
    const char *replayed; /* or NULL if there is no state */
} state_rows[] = {
    /* clang-format off */
    {"Anthropic's blocks, in order", "anthropic", ANTHROPIC,
     BLOCK("start", "0", "'content_block':{'type':'thinking','thinking':'','signature':''}")
     BLOCK("delta", "0", "'delta':{'type':'thinking_delta','thinking':'hm'}")
     BLOCK("delta", "0", "'delta':{'type':'signature_delta','signature':'OPAQUE'}")
     BLOCK("start", "1", "'content_block':{'type':'tool_use','id':'c','name':'f','input':{}}")
     BLOCK("start", "2", "'content_block':{'type':'text','text':' '}")
     BLOCK("start", "3", "'content_block':{'type':'redacted_thinking','data':'x'}")
     BLOCK("start", "4", "'content_block':{'type':'text','text':'a'}")
     "data: {'type':'message_delta','delta':{'stop_reason':'tool_use'}}",
     "[{'type':'thinking','signature':'OPAQUE','thinking':'hm'},"
     "{'type':'tool_use','id':'c','name':'f','input':{}},{'type':'redacted_thinking','data':'x'},"
     "{'type':'text','text':'a'}]"},
    {"items in their order, less the reasoning that nothing follows", "openai", RESPONSES,
     ITEM("added", "0", "'type':'reasoning'") ITEM("done", "1", FUNCTION_CALL)
         ITEM("done", "0", REASONING) ITEM("done", "2", REASONING) COMPLETED,
     "{" REASONING "},{" FUNCTION_CALL "},{'type':'function_call_output'"},
    {"a message's phase", "openai", RESPONSES,
     ITEM("done", "0",
          "'type':'message','phase':'OPAQUE','content':[{'type':'output_text','text':'a'}]")
         COMPLETED,
     "{'type':'message','phase':'OPAQUE','content':[{'type':'output_text','text':'a'}]}"},
    {"not reasoning that was never stored", "openai", RESPONSES,
     ITEM("done", "0", "'type':'reasoning','id':'r'") ITEM("done", "1", FUNCTION_CALL) COMPLETED},
    {"a phase beside such reasoning, without the ids", "openai", RESPONSES,
     ITEM("done", "0", "'type':'reasoning','id':'r'")
     ITEM("done", "1", "'type':'message','id':'m','phase':'commentary','content':[{'type':'output_text','text':'a'}],'x':'OPAQUE'")
     COMPLETED,
     "'task'},{'type':'message','phase':'commentary',"},
    {"Gemini's late signature", "gemini", CHAT,
     DELTA("'tool_calls':[{" CALL "}]") DELTA("'tool_calls':[{'extra_content':{'g':'OPAQUE'}}]")
     "data: [DONE]",
     "'arguments':'{}'},'extra_content':{'g':'OPAQUE'}}]"},
    {"reasoning_content, whoever sent it", "lab", CHAT,
     DELTA("'reasoning_content':'OPA'") DELTA("'reasoning_content':'QUE','tool_calls':[{" CALL "}]")
     "data: [DONE]",
     "'reasoning_content':'OPAQUE'"},
    {"not Groq's reasoning, which has another name", "groq", CHAT,
     DELTA("'reasoning':'OPAQUE','tool_calls':[{" CALL "}]") "data: [DONE]"},
    {"OpenRouter's details", "openrouter", CHAT,
     DELTA("'reasoning_details':[{'type':'reasoning.text','index':0,'text':'h'}]")
     DELTA("'reasoning_details':[{'type':'reasoning.text','index':0,'text':'m','signature':'s'}]")
     DELTA("'content':'a','reasoning_details':[{'type':'reasoning.encrypted','data':'OPAQUE'}]")
     "data: [DONE]",
     "'reasoning_details':[{'type':'reasoning.text','index':0,'signature':'s','text':'hm'},"
     "{'type':'reasoning.encrypted','data':'OPAQUE'}]"},
    /* clang-format on */
};

static void state_goes_back_only_to_its_origin(void **state)
{
    const struct state_row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    const struct model *model = fixture_model(arena, row->provider, row->api);
    const struct reply *reply = fixture_decode_text(model, row->response, arena).reply;
    assert_non_null(reply);
    if (!row->replayed) {
        assert_null(reply->state);
        return;
    }
    struct entry entries[] = {TASK, {.role = ROLE_ASSISTANT, .reply = reply}, TASK};
    struct prompt prompt = {.entries = {entries, G_N_ELEMENTS(entries)}};
    assert_contains(model_encode(model, &prompt, arena), quoted(arena, row->replayed));

    struct model *others[] = {
        fixture_model(arena, "other", row->api),
        fixture_model(arena, row->provider, row->api == CHAT ? RESPONSES : CHAT),
        fixture_model(arena, row->provider, row->api),
        fixture_model(arena, row->provider, row->api),
    };
    others[2]->name = "other";
    fixture_provider(others[3])->base_url = "http://127.0.0.1:2/v1";
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_null(strstr(model_encode(others[i], &prompt, arena), "OPAQUE"));
}

int main(void)
{
    return RUN_ROWS(rows, encodes) + RUN_ROWS(state_rows, state_goes_back_only_to_its_origin) != 0;
}
