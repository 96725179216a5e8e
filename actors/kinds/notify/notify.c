#include "actors/kinds/notify/notify.h"

#include <string.h>

#include "actors/tools/sandbox/confine.h"
#include "common/base/reveal.h"
#include "common/protocol/record.h"
#include "common/protocol/shape_json.h"

static const struct turn_end *conclude(struct lease *lease, const struct child_result *result)
{
    if (result->end == CHILD_ABANDONED)
        return NULL;
    if (result->end == CHILD_EXITED && result->code == 0)
        return lease_success(lease, "");
    g_autofree char *errors = g_strstrip(capture_text(result->errors, lease->secrets));
    return lease_failure(lease, FINISH_ERROR, "", "%s %s%s%s", lease->agent->command->argv.items[0],
                         child_result_describe(result, lease->arena), *errors ? ": " : "", errors);
}

/* The request as text with no hidden characters, for a script to show to a person who may approve
 * it on that basis. */
static json_t *display_of(const struct record_approval_requested *request)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(Arena) arena = arena_create();
    const struct elicitation *elicitation = request->elicitation;
    if (elicitation)
        g_strv_builder_add(builder,
                           arena_printf(arena, "The MCP server %s asks:", elicitation->server));
    if (request->text)
        g_strv_builder_add(builder, arena_adopt(arena, reveal_text(request->text)));
    EACH (choice, request->choices)
        g_strv_builder_add(
            builder, arena_printf(arena, "- %s", (char *)arena_adopt(arena, reveal_line(*choice))));
    if (elicitation && elicitation->form)
        g_strv_builder_add(builder, arena_adopt(arena, reveal_json(elicitation->form)));
    if (elicitation && elicitation->url)
        g_strv_builder_add(builder, arena_adopt(arena, reveal_line(elicitation->url)));
    if (request->tool && request->arguments)
        g_strv_builder_add(builder,
                           arena_adopt(arena, reveal_call(request->tool, request->arguments)));
    EACH (call, request->calls)
        g_strv_builder_add(builder, arena_adopt(arena, reveal_call(call->tool, call->arguments)));
    g_auto(GStrv) parts = g_strv_builder_end(builder);
    return json_string(arena_adopt(arena, g_strjoinv("\n\n", parts)));
}

/* Caller frees. */
static char *line_of(const struct record *event)
{
    struct part parts[RECORD_PART_COUNT];
    record_parts(event, parts);
    g_autoptr(json_t) value = parts_to_json(parts, RECORD_PART_COUNT);
    if (event->type == RECORD_APPROVAL_REQUESTED)
        json_object_set_new(value, "display", display_of(&event->approval_requested));
    g_autofree char *json = json_write(value, JSON_COMPACT);
    g_autofree char *shown = reveal_json(json);
    return g_strconcat(shown, "\n", NULL);
}

const struct turn_end *notify_run(struct lease *lease)
{
    const struct command *command = lease->agent->command;
    struct bytes_list events = lease->assignment->events;
    struct record event;
    struct error err = {"there is no event"};
    if (!events.count || record_unpack(events.items[0], &event, lease->arena, &err) < 0)
        return lease_failure(lease, FINISH_ERROR, "", "%s", err.text);
    g_autofree char *line = line_of(&event);
    if (!lease_intend(lease, &(struct msg_proceed){0}))
        return NULL;

    struct tool_context tool_context = lease_tool_context(lease);
    struct child_limits limits = {
        .deadline_ms = lease->deadline_ms, .output_bytes_max = KIB, .errors_bytes_max = KIB};
    struct child_result result = confined_run(&tool_context, NULL, command->argv, command->env,
                                              (struct bytes){line, strlen(line)}, &limits);
    const struct turn_end *end = conclude(lease, &result);
    child_result_clear(&result);
    return end;
}
