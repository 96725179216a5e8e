#include "actors/sdk/c/step.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "actors/kinds/agent/call.h"
#include "actors/kinds/agent/step_view.h"
#include "actors/sdk/c/failure.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/protocol/shape_json.h"

static const char *keep_text(struct troupe_step *step, const char *text)
{
    return text ? arena_adopt(step->arena, text_from_bytes(text, strlen(text))) : "";
}

static bool is_json_object(const char *text)
{
    g_autoptr(json_t) value = text ? json_read(text, 0, NULL) : NULL;
    return json_is_object(value);
}

int64_t troupe_step_number(const struct troupe_step *step)
{
    return step->number;
}

const char *troupe_step_instructions(const struct troupe_step *step)
{
    return step->turn->lease->agent->instructions;
}

const char *troupe_step_input(const struct troupe_step *step)
{
    const struct lease *lease = step->turn->lease;
    struct entry_list entries = lease_transcript(lease);
    const char *input = "";
    EACH (entry, entries)
        if (entry->role == ROLE_USER && !entry->note)
            input = entry->text;
    return input;
}

const struct troupe_message *troupe_step_messages(const struct troupe_step *step, size_t *count)
{
    const struct lease *lease = step->turn->lease;
    struct entry_list entries = lease_transcript(lease);
    struct troupe_message *messages = arena_new(step->arena, struct troupe_message, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        const char *text = entry->reply ? entry->reply->text : entry->text;
        messages[i] = (struct troupe_message){
            role_names[entry->role], entry->reply ? lease->agent->name : entry->agent,
            text ? text : "", .is_error = entry->is_error, .is_note = entry->note};
    }
    for (size_t i = 0; i < entries.count; i++) {
        struct step_view view = step_at(entries, i);
        for (size_t n = 0; n < view.results.count; n++) {
            messages[i + 1 + n].tool = view.decided->decision->actions.items[n].tool;
            messages[i + 1 + n].arguments = view.decided->decision->actions.items[n].arguments;
        }
    }
    *count = entries.count;
    return messages;
}

bool troupe_step_is_halted(const struct troupe_step *step)
{
    heartbeat_thread_take_back(step->turn->heartbeat_thread);
    bool halted = step->turn->lease->mailbox->halted;
    heartbeat_thread_hand_over(step->turn->heartbeat_thread);
    return halted;
}

void troupe_step_stream(struct troupe_step *step, const char *text)
{
    struct lease *lease = step->turn->lease;
    g_autofree char *valid =
        text ? text_from_bytes(text, text_fit(text, PAGE_BYTES)) : g_strdup("");
    heartbeat_thread_take_back(step->turn->heartbeat_thread);
    if (lease->unsent_text->len < TEXT_BYTES_MAX / 2)
        lease_stream(lease, valid);
    wait_hook_poll(&lease->wait_hook, &(int){0});
    heartbeat_thread_hand_over(step->turn->heartbeat_thread);
}

void troupe_step_fail(struct troupe_step *step, const char *reason)
{
    if (!step->failure)
        step->failure = keep_text(step, reason ? reason : "it gave no reason");
}

void troupe_step_act(struct troupe_step *step, const char *tool, const char *arguments_json)
{
    if (!step->actions || text_is_blank(tool ? tool : "")) {
        troupe_step_fail(step, "troupe_step_act is for decide, and needs a tool's name");
        return;
    }
    struct action action = {
        arena_printf(step->arena, "call_%" PRId64 "_%" PRId64 "_%u",
                     step->turn->lease->assignment->turn, step->number, step->actions->len + 1),
        keep_text(step, tool), arguments_json ? keep_text(step, arguments_json) : "{}"};
    if (!is_json_object(action.arguments))
        action.fault = "its arguments are not a JSON object";
    g_array_append_val(step->actions, action);
}

void troupe_step_output(struct troupe_step *step, const char *text)
{
    if (step->actions)
        troupe_step_fail(step, "troupe_step_output is for execute");
    step->output = keep_text(step, text);
}

void troupe_step_complete(struct troupe_step *step, const char *answer)
{
    step->answer = keep_text(step, answer);
}

static int read_prompt(struct troupe_step *step, const struct troupe_prompt *given,
                       struct prompt *prompt, struct troupe_error *err)
{
    const struct lease *lease = step->turn->lease;
    if (!step->actions)
        return failure_set(err, TROUPE_ERROR_INVALID, "a model is called from decide, not execute");
    if (!lease->agent->model)
        return failure_set(err, TROUPE_ERROR_INVALID,
                           "%s has no model; give it one in the pipeline", lease->agent->name);
    if (given->reply_schema && !is_json_object(given->reply_schema))
        return failure_set(err, TROUPE_ERROR_INVALID, "reply_schema is not a JSON object");
    if (given->text && text_is_blank(given->text))
        return failure_set(err, TROUPE_ERROR_INVALID, "the prompt is empty");
    struct tool_offer *tools = arena_new(step->arena, struct tool_offer, given->tool_count);
    for (size_t i = 0; i < given->tool_count; i++) {
        const struct troupe_tool *tool = &given->tools[i];
        if (!tool->name || !is_json_object(tool->parameters))
            return failure_set(err, TROUPE_ERROR_INVALID,
                               "a tool needs a name, and a JSON object as its parameters");
        tools[i] = (struct tool_offer){
            keep_text(step, tool->name),
            tool->description ? keep_text(step, tool->description) : NULL, tool->parameters};
    }
    struct entry *only = arena_new(step->arena, struct entry, 1);
    *only = (struct entry){.role = ROLE_USER, .text = keep_text(step, given->text)};
    *prompt = (struct prompt){given->instructions ? keep_text(step, given->instructions) : NULL,
                              given->text ? (struct entry_list){only, 1} : lease_transcript(lease),
                              {tools, given->tool_count},
                              given->reply_schema};
    return 0;
}

/* TLS libraries can raise SIGPIPE, and how the host handles that is not ours to change. Returns the
 * mask to restore. */
static sigset_t block_sigpipe(void)
{
    sigset_t pipe_only;
    sigset_t usual;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &usual);
    return usual;
}

static void restore_sigpipe(const sigset_t *usual)
{
    sigset_t pipe_only;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    if (!sigismember(usual, SIGPIPE))
        sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, usual, NULL);
}

static struct attempt call_without_sigpipe(struct troupe_step *step, const struct prompt *prompt)
{
    sigset_t usual = block_sigpipe();
    struct attempt attempt = call_model(step->turn->lease, step->turn->http,
                                        &step->turn->call_cache, prompt, step->number);
    restore_sigpipe(&usual);
    return attempt;
}

enum context_fit step_fit_context(struct own_turn *turn, int64_t number, struct error *err)
{
    const struct agent *agent = turn->lease->agent;
    /* A step that is decided again must see the transcript that its recorded replies answered. */
    if (!agent->model || !agent->context_tokens || turn->recalled.count)
        return CONTEXT_FITS;
    struct context context = {turn->lease, turn->http, &native_reasoner, {agent->instructions}};
    sigset_t usual = block_sigpipe();
    enum context_fit fit = context_fit(&context, number, err);
    restore_sigpipe(&usual);
    return fit;
}

static const struct reply *obtain_reply(struct troupe_step *step, const struct prompt *prompt,
                                        struct troupe_error *err)
{
    struct own_turn *turn = step->turn;
    if (turn->recalled.count) {
        turn->recalled.count--;
        return turn->recalled.items++;
    }
    struct attempt attempt = {ATTEMPT_ABANDONED};
    heartbeat_thread_take_back(turn->heartbeat_thread);
    if (!turn->lease->mailbox->halted)
        attempt = call_without_sigpipe(step, prompt);
    /* Record the paid call before returning to the user's code, which could crash and lose it. */
    if (turn->lease->pending_report.settle)
        lease_flush(turn->lease);
    heartbeat_thread_hand_over(turn->heartbeat_thread);
    step->lost_a_call |= attempt.outcome == ATTEMPT_ABANDONED;
    if (attempt.outcome == ATTEMPT_ABANDONED)
        failure_set(err, TROUPE_ERROR_HALTED,
                    "the turn is wanted back, by a budget or an interrupt");
    else if (!attempt.reply)
        failure_set(err, TROUPE_ERROR_FAILED, "%s", attempt.error);
    return attempt.reply;
}

const struct troupe_reply *troupe_step_call_model(struct troupe_step *step,
                                                  const struct troupe_prompt *prompt,
                                                  struct troupe_error *err)
{
    struct prompt checked;
    const struct reply *reply =
        read_prompt(step, prompt, &checked, err) < 0 ? NULL : obtain_reply(step, &checked, err);
    if (!reply)
        return NULL;
    struct troupe_action *calls = arena_new(step->arena, struct troupe_action, reply->calls.count);
    EACH (call, reply->calls)
        calls[call - reply->calls.items] = (struct troupe_action){call->name, call->arguments};
    struct troupe_reply *given = arena_new(step->arena, struct troupe_reply, 1);
    *given = (struct troupe_reply){reply->text, stop_names[reply->stop], calls, reply->calls.count};
    return given;
}
