#include "actors/story/reasoning.h"

#include <string.h>

#include "common/base/json.h"

static bool holds_reasoning(json_t *object, const char *key)
{
    if (g_str_equal(key, "thinking") || g_str_equal(key, "reasoning_content"))
        return true;
    const char *type = json_string_value(json_object_get(object, "type"));
    bool is_thought = json_is_true(json_object_get(object, "thought")) ||
                      (type && (strstr(type, "reasoning") || g_str_equal(type, "summary_text")));
    return is_thought && (g_str_equal(key, "text") || g_str_equal(key, "summary"));
}

static void collect(json_t *value, GString *out)
{
    size_t index;
    const char *key;
    json_t *member;
    json_array_foreach (value, index, member)
        collect(member, out);
    json_object_foreach (value, key, member) {
        const char *text = json_string_value(member);
        /* Some providers send the same reasoning under two names. */
        if (text && *text && holds_reasoning(value, key) && !g_str_has_suffix(out->str, text))
            g_string_append_printf(out, "%s%s", out->len ? "\n\n" : "", text);
        collect(member, out);
    }
}

const char *story_reasoning_of(const struct reply *reply, struct arena *arena)
{
    g_autoptr(json_t) state = reply->state ? json_read(reply->state->data, 0, NULL) : NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    collect(state, out);
    return out->len ? arena_text(arena, out->str) : NULL;
}
