#include "actors/kinds/command/command.h"

#include <signal.h>
#include <string.h>

#include "actors/kinds/command/attachment_folder.h"
#include "actors/tools/offers.h"
#include "actors/tools/sandbox/confine.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/protocol/shape_json.h"
#include "common/schema/schema.h"

/* Enough of its standard error to say what went wrong. */
#define ERRORS_BYTES_MAX KIB
/* With may_fail they are part of the reply, and a test runner may report only there. */
#define PASSED_ERRORS_BYTES_MAX (32 * KIB)

static const char *input_for(struct lease *lease)
{
    const struct entry *entries = (const void *)lease->entries->data;
    if (!lease->agent->input_json)
        return entries[lease->entries->len - 1].text;
    g_autoptr(json_t) conversation = json_array();
    for (guint i = 0; i < lease->entries->len; i++) {
        struct result_message message = {entries[i].agent ? ROLE_ASSISTANT : ROLE_USER,
                                         entries[i].agent, entries[i].text,
                                         .attachments = entries[i].attachments};
        json_array_append_new(conversation, shape_to_json(result_message_shape(), &message));
    }
    return arena_adopt(lease->arena, json_to_line(conversation));
}

static const struct turn_end *accept_reply(struct lease *lease, const char *text)
{
    if (!lease->agent->output_schema)
        return lease_success(lease, text);
    if (text_is_blank(text))
        return lease_failure(
            lease, FINISH_ERROR, text,
            "it succeeded and printed nothing, but its output_schema asks for JSON");
    struct error err;
    json_error_t problem;
    g_autoptr(json_t) value = json_read(text, JSON_DECODE_ANY, &problem);
    g_autoptr(Schema) schema = compile_schema_text(lease->agent->output_schema, &err);
    if (value && schema && schema_validate(schema, value, &err) == 0)
        return lease_success(lease, text);
    return lease_failure(lease, FINISH_ERROR, text,
                         "what it printed does not follow its output_schema: %s",
                         value ? err.text : problem.text);
}

/* A crash is the command's own outcome, and has the status that a shell would give it. Any other
 * signal came from outside, and leaves the outcome unknown. */
static struct maybe_int exit_status_of(const struct child_result *result)
{
    static const int crashes[] = {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
        if (result->end == CHILD_SIGNALLED && result->code == crashes[i])
            return known_int(128 + result->code);
    return (struct maybe_int){.known = result->end == CHILD_EXITED, .value = result->code};
}

/* The reply of a command that may fail. With a schema it is only the output, which must be JSON. */
static const struct turn_end *pass_on(struct lease *lease, const char *output,
                                      const struct child_result *result)
{
    struct maybe_int status = exit_status_of(result);
    g_autofree char *errors = capture_text(result->errors, lease->secrets);
    g_autofree char *ending =
        status.value ? g_strdup_printf("[exit status %d]\n", (int)status.value) : g_strdup("");
    g_autoptr(GString) reply = g_string_new(output);
    for (char **part = (char *[]){errors, ending, NULL}; *part; part++)
        if (**part && !lease->agent->output_schema)
            g_string_append_printf(
                reply, "%s%s", reply->len && reply->str[reply->len - 1] != '\n' ? "\n" : "", *part);
    struct turn_end *end =
        COPY(lease->arena, turn_end,
             accept_reply(lease, reply->len <= TEXT_BYTES_MAX ? reply->str : output));
    end->exit_status = status;
    return end;
}

static bool succeeded(const struct child_result *result)
{
    return result->end == CHILD_EXITED && result->code == 0;
}

static const struct turn_end *conclude(struct lease *lease, const struct child_result *result)
{
    const char *program = lease->agent->command->argv.items[0];
    if (result->end == CHILD_NOT_STARTED)
        return lease_failure(lease, FINISH_ERROR, "", "%s",
                             child_result_describe(result, lease->arena));
    if (capture_total(result->output) > TEXT_BYTES_MAX)
        return lease_failure(lease, FINISH_LENGTH, "",
                             "%s printed more than the %zu MiB that a reply may have", program,
                             TEXT_BYTES_MAX / MIB);
    const char *text = arena_adopt(lease->arena, capture_text(result->output, lease->secrets));
    if (strlen(text) > TEXT_BYTES_MAX)
        return lease_failure(lease, FINISH_LENGTH, "", "%s printed %zu bytes that are not text",
                             program, capture_total(result->output));
    if (lease->agent->may_fail && exit_status_of(result).known)
        return pass_on(lease, text, result);
    if (succeeded(result))
        return accept_reply(lease, text);
    if (result->end == CHILD_TIMED_OUT)
        return lease_failure(lease, FINISH_ERROR, text, "%s timed out after %g s; raise timeout_s",
                             program, (double)lease->agent->timeout_ms / 1000);
    g_autofree char *errors = g_strstrip(capture_text(result->errors, lease->secrets));
    return lease_failure(lease, FINISH_ERROR, text, "%s %s%s%s", program,
                         child_result_describe(result, lease->arena), *errors ? ": " : "", errors);
}

const struct turn_end *command_take_turn(struct lease *lease)
{
    struct error err;
    g_auto(AttachmentFolder) folder = {0};
    if (attachment_folder_fill(&folder, lease, &err) < 0)
        return lease->mailbox->halted
                   ? NULL
                   : lease_failure(lease, FINISH_ERROR, "", "its attachments: %s", err.text);
    const struct command *command = &folder.command;
    const char *input = input_for(lease);
    if (!lease_intend(lease, &(struct msg_proceed){0}))
        return NULL;
    struct tool_context tool_context = lease_tool_context(lease);
    struct child_limits limits = {
        .deadline_ms = lease->deadline_ms,
        .output_bytes_max = TEXT_BYTES_MAX,
        .errors_bytes_max = lease->agent->may_fail ? PASSED_ERRORS_BYTES_MAX : ERRORS_BYTES_MAX,
        .stop_when_full = true};
    struct child_result result =
        confined_run(&tool_context, command->sandbox, command->argv, command->env,
                     (struct bytes){input, strlen(input)}, &limits);
    struct turn_end *end = result.end == CHILD_ABANDONED
                               ? NULL
                               : COPY(lease->arena, turn_end, conclude(lease, &result));
    /* cut_short keeps a command from being run again silently. It is set too when the command
     * succeeded but its reply was refused, since it has had its effects. */
    if (end)
        end->cut_short = end->finish != FINISH_DONE &&
                         (result.end == CHILD_SIGNALLED || result.end == CHILD_TIMED_OUT ||
                          succeeded(&result) || end->exit_status.known);
    child_result_clear(&result);
    return end;
}
