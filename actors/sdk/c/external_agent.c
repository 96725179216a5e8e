#include "actors/sdk/c/external_agent.h"

#include <string.h>

#include "actors/kinds/agent/guard/signature.h"
#include "actors/kinds/agent/loop.h"
#include "actors/kinds/agent/model_text.h"
#include "actors/kinds/agent/step_view.h"
#include "actors/runtime/child/capture.h"
#include "actors/sdk/c/step.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/pipeline/gate.h"
#include "common/protocol/shape_json.h"

static const char *redact(struct lease *lease, const char *text)
{
    return text ? arena_adopt(lease->arena, secrets_redact(lease->secrets, text)) : NULL;
}

static struct decide_result decide_result_of(struct lease *lease, const struct troupe_step *step)
{
    if (step->lost_a_call ||
        (lease->mailbox->halted && (step->failure || (!step->answer && !step->actions->len))))
        return (struct decide_result){DECIDE_HALTED};
    if (step->failure)
        return (struct decide_result){DECIDE_FAILED,
                                      .error = arena_text(lease->arena, step->failure)};
    struct decision said = {.actions = {(const void *)step->actions->data, step->actions->len},
                            .completed = step->answer != NULL,
                            .answer = redact(lease, step->answer)};
    if (shape_packed_size(decision_shape(), &said) > TEXT_BYTES_MAX)
        return (struct decide_result){DECIDE_FAILED, .error = "its decision is too large"};
    struct decision *decision = COPY(lease->arena, decision, &said);
    EACH (action, decision->actions) {
        ((struct action *)action)->tool = redact(lease, action->tool);
        ((struct action *)action)->arguments = redact(lease, action->arguments);
    }
    return (struct decide_result){DECIDE_OK, decision_as_reply(decision, lease->arena), NULL,
                                  *decision};
}

static struct decide_result decide(void *context, int64_t number)
{
    struct own_turn *turn = context;
    struct lease *lease = turn->lease;
    /* Report the previous step first: the user's code may take long or crash, and a report holds
     * only one step. */
    bool has_unreported = lease->pending_report.decision || lease->pending_report.result ||
                          lease->pending_report.note;
    if ((has_unreported && !lease_flush(lease)) || !wait_hook_poll(&lease->wait_hook, &(int){0}))
        return (struct decide_result){DECIDE_HALTED};
    struct error err;
    enum context_fit fit = step_fit_context(turn, number, &err);
    if (fit == CONTEXT_HALTED)
        return (struct decide_result){DECIDE_HALTED};
    if (fit == CONTEXT_FAILED)
        return (struct decide_result){DECIDE_FAILED, .error = arena_text(lease->arena, err.text)};
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GArray) actions = g_array_new(FALSE, FALSE, sizeof(struct action));
    struct troupe_step step = {turn, arena, number, actions};
    heartbeat_thread_hand_over(turn->heartbeat_thread);
    turn->agent->decide(turn->agent->context, &step);
    heartbeat_thread_take_back(turn->heartbeat_thread);
    turn->recalled.count = 0;
    return decide_result_of(lease, &step);
}

static const char *truncate_and_redact(struct lease *lease, const char *text, size_t bytes_max)
{
    struct capture *capture = capture_create(bytes_max);
    capture_append(capture, text, strlen(text));
    const char *kept = arena_adopt(lease->arena, capture_text(capture, lease->secrets));
    capture_destroy(capture);
    return kept;
}

static struct action_result execute(void *context, const struct action *action)
{
    struct own_turn *turn = context;
    struct lease *lease = turn->lease;
    g_autoptr(Arena) arena = arena_create();
    struct troupe_step step = {turn, arena,
                               step_latest(lease_transcript(lease)).decided->decision->step};
    heartbeat_thread_hand_over(turn->heartbeat_thread);
    turn->agent->execute(turn->agent->context, &step,
                         &(struct troupe_action){action->tool, action->arguments});
    heartbeat_thread_take_back(turn->heartbeat_thread);
    if (step.failure)
        return (struct action_result){
            OUTCOME_FAILED, truncate_and_redact(lease, step.failure, TOOL_OUTPUT_BYTES_MAX)};
    if (step.answer && strlen(step.answer) > TEXT_BYTES_MAX)
        return (struct action_result){OUTCOME_FAILED, "its answer is too large"};
    if (step.answer)
        return (struct action_result){OUTCOME_OK, redact(lease, step.answer), .done = true};
    if (!step.output && lease->mailbox->halted)
        return (struct action_result){OUTCOME_UNKNOWN, ""};
    return (struct action_result){
        OUTCOME_OK,
        truncate_and_redact(lease, step.output ? step.output : "", TOOL_OUTPUT_BYTES_MAX)};
}

static char *describe(struct own_turn *turn,
                      char *(*function)(void *, const struct troupe_action *),
                      const struct action *action)
{
    if (!function)
        return NULL;
    heartbeat_thread_hand_over(turn->heartbeat_thread);
    g_autofree char *raw =
        function(turn->agent->context, &(struct troupe_action){action->tool, action->arguments});
    heartbeat_thread_take_back(turn->heartbeat_thread);
    return raw ? text_from_bytes(raw, strlen(raw)) : NULL;
}

static char *signature(void *context, const struct action *action)
{
    struct own_turn *turn = context;
    char *own = describe(turn, turn->agent->action_signature, action);
    return own ? own : action_signature(action->tool, action->arguments);
}

static char *category(void *context, const struct action *action)
{
    struct own_turn *turn = context;
    return describe(turn, turn->agent->action_category, action);
}

/* The answer may be a model's, with a fence or prose around the JSON. The broker checks what is
 * left. */
static const struct turn_end *unwrap_answer(struct lease *lease, const struct turn_end *end)
{
    if (!end || end->finish != FINISH_DONE || !lease->agent->output_schema)
        return end;
    const char *bare;
    g_autoptr(json_t) value = parse_model_json(end->text, &bare, lease->arena, &(struct error){0});
    return value ? lease_success(lease, bare) : end;
}

const struct turn_end *sdk_take_turn(struct lease *lease, const struct troupe_agent *agent,
                                     struct http *http)
{
    struct error err;
    struct own_turn turn = {lease, agent, http, heartbeat_thread_create(&lease->wait_hook, &err),
                            lease->assignment->recalled};
    if (!turn.heartbeat_thread)
        return lease_failure(lease, FINISH_ERROR, "", "%s", err.text);
    const struct turn_end *end =
        loop_run(lease, &(struct agent_ops){&turn, decide, execute, NULL, signature, category});
    heartbeat_thread_destroy(turn.heartbeat_thread);
    call_cache_clear(&turn.call_cache);
    return unwrap_answer(lease, end);
}
