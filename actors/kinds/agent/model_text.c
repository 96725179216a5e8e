#include "actors/kinds/agent/model_text.h"

#include <string.h>

#include "common/base/json.h"

#define FENCE "```"
#define BLANKS " \t\r\n"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"
#define READ_FLAGS (JSON_DECODE_ANY | JSON_REJECT_DUPLICATES)
#define TAG_BYTES_MAX 48

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* The trimmed body of the next fenced block from *at, which moves past the block; or NULL. A fence
 * closes at the start or the end of a line, where JSON cannot have one inside a string. */
static char *next_fenced_block(const char **at)
{
    const char *opening = strstr(*at, FENCE);
    if (!opening)
        return NULL;
    const char *body = opening + strspn(opening, "`");
    body += strspn(body, NAME_CHARACTERS); /* its language */
    for (const char *fence = body; (fence = strstr(fence, FENCE));) {
        const char *after = fence + strspn(fence, "`");
        if (fence[-1] == '\n' || strchr("\r\n", after[strspn(after, " \t")])) {
            *at = after;
            return g_strstrip(g_strndup(body, (gsize)(fence - body)));
        }
        fence = after;
    }
    return NULL;
}

/* A block that is meant as JSON counts even if it is broken, so that an example beside a broken
 * answer is never taken in its place. NULL unless there is exactly one. */
static char *only_json_block(const char *text)
{
    g_autofree char *found = NULL;
    for (char *block; (block = next_fenced_block(&text));) {
        g_autofree char *owned = block;
        json_auto_t *value = json_read(block, READ_FLAGS, NULL);
        if (!value && *block != '{' && *block != '[')
            continue;
        if (found)
            return NULL;
        found = g_steal_pointer(&owned);
    }
    return g_steal_pointer(&found);
}

/* A bracket outside it would make it part of something larger. */
static char *only_object(const char *text)
{
    const char *first = strpbrk(text, "{}[]");
    const char *last = strrchr(text, '}');
    if (!first || *first != '{' || !last || strpbrk(last + 1, "{[]"))
        return NULL;
    return g_strndup(first, (gsize)(last + 1 - first));
}

json_t *parse_model_json(const char *text, const char **bare, struct arena *arena,
                         struct error *err)
{
    char *json = g_strstrip(arena_text(arena, text));
    json_error_t problem;
    json_t *value = json_read(json, READ_FLAGS, &problem);
    char *part = value ? NULL : only_json_block(json);
    if (!value && !part)
        part = only_object(json);
    if (part) {
        json = arena_adopt(arena, part);
        value = json_read(json, READ_FLAGS, &problem);
    }
    if (bare)
        *bare = json;
    if (!value)
        error_set(err, "it is not valid JSON (%s)", problem.text);
    return value;
}

static const char *offered_name(const char *name, size_t length, struct tool_offer_list tools)
{
    EACH (tool, tools)
        if (strlen(tool->name) == length && memcmp(tool->name, name, length) == 0)
            return tool->name;
    return NULL;
}

/* As in {"name": "f", "arguments": {}}, alone, in a list, or inside the wrappers of an API. */
static const char *call_in_json(json_t *value, struct tool_offer_list tools)
{
    static const char *const name_keys[] = {"name",   "tool",     "tool_name",
                                            "action", "function", NULL};
    static const char *const wrapper_keys[] = {"function", "function_call", "tool_call",
                                               "tool_calls", NULL};
    static const char *const other_keys[] = {
        "arguments",    "parameters", "args", "params", "input",
        "action_input", "tool_input", "id",   "type",   NULL};
    if (json_is_array(value))
        return call_in_json(json_array_get(value, 0), tools);
    const char *found = NULL;
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        bool may_name = g_strv_contains(name_keys, key) &&
                        (json_object_size(value) > 1 || g_str_equal(key, "name"));
        if (json_is_string(member) && may_name)
            found = offered_name(json_string_value(member), json_string_length(member), tools);
        else if (g_strv_contains(wrapper_keys, key))
            found = call_in_json(member, tools);
        else if (!g_strv_contains(other_keys, key))
            return NULL;
    }
    return found;
}

/* As in f(a=1), [f(a=1)] or f {"a": 1}. */
static const char *call_in_code(const char *text, struct tool_offer_list tools)
{
    text += *text == '[';
    if (g_str_has_prefix(text, "functions."))
        text += strlen("functions.");
    size_t length = strspn(text, NAME_CHARACTERS);
    const char *rest = text + length;
    bool is_call = *rest == '(' ? g_str_has_suffix(rest, ")") || g_str_has_suffix(rest, ")]")
                                : rest[strspn(rest, BLANKS)] == '{' && g_str_has_suffix(rest, "}");
    return is_call ? offered_name(text, length, tools) : NULL;
}

/* As in <tool_call>, <function=f>, <invoke name="f">, <|python_tag|> or [TOOL_CALLS]. */
static bool opens_call_markup(const char *line)
{
    static const char *const marks[] = {"tool", "function", "invoke", "python_tag", "DSML"};
    if (g_str_has_prefix(line, "[TOOL_"))
        return true;
    if (*line != '<')
        return false;
    g_autofree char *tag = g_strndup(line, TAG_BYTES_MAX);
    tag[strcspn(tag, "> \n")] = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (strcasestr(tag, marks[i]))
            return true;
    return false;
}

static const char *first_offered_name(const char *text, struct tool_offer_list tools)
{
    const char *found = NULL;
    while (!found && (text = strpbrk(text, NAME_CHARACTERS))) {
        size_t length = strspn(text, NAME_CHARACTERS);
        found = offered_name(text, length, tools);
        text += length;
    }
    return found;
}

/* Markup is never prose, so it may come after a few sentences, as long as it ends the text. */
static const char *call_in_markup(const char *text, struct tool_offer_list tools)
{
    if (!strchr(">}])", text[strlen(text) - 1]))
        return NULL;
    for (const char *line = text; *line && !g_str_has_prefix(line, FENCE); line = next_line(line))
        if (opens_call_markup(line + strspn(line, " \t")))
            return first_offered_name(line, tools);
    return NULL;
}

const char *find_written_call(const char *text, struct tool_offer_list tools)
{
    if (!tools.count)
        return NULL;
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    const char *rest = trimmed;
    g_autofree char *block = g_str_has_prefix(trimmed, FENCE) ? next_fenced_block(&rest) : NULL;
    const char *body = block && !*rest ? block : trimmed;
    if (!*body)
        return NULL;
    /* Several calls may follow each other, so only the first value is read. */
    json_auto_t *value = g_str_has_suffix(body, "}") || g_str_has_suffix(body, "]")
                             ? json_loads(body, JSON_DISABLE_EOF_CHECK, NULL)
                             : NULL;
    const char *found = call_in_json(value, tools);
    if (!found)
        found = call_in_code(body, tools);
    return found ? found : call_in_markup(body, tools);
}
