#include "broker/core/flow/conditions.h"

#include "broker/core/state/scope.h"

json_t *field_of(const struct step *step, const struct message *conversation, struct error *why)
{
    const struct message *reply = conversation_reply_of(conversation, step->agent);
    if (reply && step->reads_exit)
        return json_integer(reply->turn->exit_status.value);
    g_autoptr(json_t) object = reply ? json_read(reply->text, 0, NULL) : NULL;
    json_t *value = json_object_get(object, step->field);
    if (!reply)
        error_set(why, "%s has not replied", step->agent);
    else if (!json_is_object(object))
        error_set(why, "the reply of %s is not a JSON object", step->agent);
    else if (!value)
        error_set(why, "the reply of %s has no field %s", step->agent, step->field);
    return json_incref(value);
}

bool field_equals(const json_t *value, const char *wanted)
{
    if (json_is_string(value))
        return g_str_equal(json_string_value(value), wanted);
    g_autoptr(json_t) parsed = json_read(wanted, JSON_DECODE_ANY, NULL);
    if (json_is_number(value) && json_is_number(parsed))
        return json_number_compare(value, parsed) == 0;
    return json_equal(value, parsed);
}

const char *field_text(const json_t *value, struct arena *arena)
{
    if (json_is_string(value))
        return arena_text(arena, json_string_value(value));
    return arena_adopt(arena, json_write(value, JSON_COMPACT));
}
