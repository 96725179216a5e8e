#include "actors/kinds/agent/guard/signature.h"

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <string.h>

#include "actors/kinds/agent/guard/shell_category.h"
#include "common/base/json.h"
#include "common/base/regex.h"
#include "common/pipeline/builtin_tools.h"

static json_t *parse(const char *arguments_text)
{
    return json_read(arguments_text, JSON_DECODE_ANY, NULL);
}

static char *sign(const char *tool, const json_t *arguments, const char *arguments_text)
{
    g_autofree char *canonical =
        arguments ? json_write(arguments, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    return g_strconcat(tool, " ", canonical ? canonical : arguments_text, NULL);
}

char *action_signature(const char *tool, const char *arguments_text)
{
    json_auto_t *arguments = parse(arguments_text);
    return sign(tool, arguments, arguments_text);
}

/* Strict tool calling sends a null for each argument that is left out. */
static void drop_nulls(json_t *arguments)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (arguments, next, key, value)
        if (json_is_null(value))
            json_object_del(arguments, key);
}

static void respell_path(json_t *arguments)
{
    const char *path = json_string_value(json_object_get(arguments, "path"));
    g_autofree char *plain = path_category(path ? path : ".");
    json_object_set_new(arguments, "path", json_string(plain));
}

/* What is looked for and where stays, and so does an offset: paging is progress. */
static void drop_search_options(json_t *arguments)
{
    static const char *const amounts[] = {"context", "limit", "max_results", NULL};
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (arguments, next, key, value)
        if (json_is_boolean(value) || g_strv_contains(amounts, key))
            json_object_del(arguments, key);
}

char *action_category(const char *tool, const char *arguments_text)
{
    json_auto_t *arguments = parse(arguments_text);
    const char *command = json_string_value(json_object_get(arguments, "command"));
    if (command && strcmp(tool, "shell") == 0) {
        g_autofree char *plain = shell_category(command);
        return g_strconcat(tool, " ", plain, NULL);
    }
    drop_nulls(arguments);
    if (tool_name_has_trait(tool, TOOL_TAKES_PATH))
        respell_path(arguments);
    if (strcmp(tool, "search_files") == 0)
        drop_search_options(arguments);
    return sign(tool, arguments, arguments_text);
}

bool signature_waits(const char *signature)
{
    /* The command is still JSON text here, so a newline is a backslash and an n. */
    static const char pattern[] =
        "^(?:\\S*_)?(?:sleep|wait)(?:_\\w+)? |"
        "^shell .*?(?:\"command\":\"|[;&|(]|\\\\n|\\b(?:do|then|else) ) *+sleep +[0.]*+[1-9]";
    static GRegex *regex;
    return (strstr(signature, "sleep") || strstr(signature, "wait")) &&
           g_regex_match(regex_once(&regex, pattern, G_REGEX_RAW), signature, 0, NULL);
}

bool category_is_search(const char *category)
{
    return g_str_has_prefix(category, "shell grep ") || g_str_has_prefix(category, "search_files ");
}
