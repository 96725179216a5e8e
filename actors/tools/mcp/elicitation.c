#include "actors/tools/mcp/elicitation.h"

#include <string.h>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/protocol/message.h"

#define REQUEST_BYTES_MAX (64 * KIB)

bool is_elicitation(const json_t *request)
{
    return member_is(request, "method", "elicitation/create");
}

/* The values that a form's only field allows, if it lists them. */
static struct texts choices_of(json_t *fields, struct arena *arena)
{
    static const char *const yes_or_no[] = {"yes", "no"};
    const json_t *field =
        json_object_size(fields) == 1 ? json_object_iter_value(json_object_iter(fields)) : NULL;
    if (member_is(field, "type", "boolean"))
        return (struct texts){yes_or_no, G_N_ELEMENTS(yes_or_no)};
    const json_t *listed = member(field, member(field, "enum") ? "enum" : "oneOf");
    const char **choices = arena_new(arena, const char *, json_array_size(listed));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *item = json_array_get(listed, i);
        const char *choice = json_string_value(json_is_object(item) ? member(item, "const") : item);
        if (choice)
            choices[count++] = choice;
    }
    return (struct texts){choices, count};
}

json_t *elicitation_ask(const struct tool_context *tool_context, const char *server,
                        const json_t *request)
{
    g_autoptr(Arena) arena = arena_create();
    g_autofree char *raw = json_text(member(request, "params"));
    g_autofree char *redacted = secrets_redact(tool_context->secrets, raw);
    json_auto_t *params = strlen(raw) <= REQUEST_BYTES_MAX ? loose_parse_object(redacted) : NULL;
    const json_t *form = member(params, "requestedSchema");
    struct elicitation elicitation = {server};
    struct server_question question = {member_text(params, "message"), .elicitation = &elicitation};
    if (member_is(params, "mode", "url")) {
        elicitation.url = member_text(params, "url");
    } else if (json_object_size(member(form, "properties"))) {
        elicitation.form = arena_adopt(arena, json_text(form));
        question.choices = choices_of(member(form, "properties"), arena);
    }

    const struct asker *asker = tool_context->asker;
    const char *values = NULL;
    enum verdict verdict = asker && !text_is_blank(question.text)
                               ? asker->ask(asker->context, &question, &values)
                               : VERDICT_NONE;
    if (verdict == VERDICT_NONE || verdict == VERDICT_REJECT)
        return json_pack("{s:s}", "action", verdict ? "decline" : "cancel");
    return json_pack("{s:s, s:o*}", "action", "accept", "content",
                     elicitation.url ? NULL : json_read(values ? values : "{}", 0, NULL));
}
