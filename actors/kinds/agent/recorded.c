#include "actors/kinds/agent/recorded.h"

#include "actors/kinds/agent/step_view.h"

int recorded_prepare_call(const struct lease *lease, struct reservation *reservation,
                          struct error *err)
{
    struct recorded_call_list calls = lease->recorded->calls;
    if (lease->recorded_calls >= calls.count)
        return error_set(err, "it makes a request that the recording does not have");
    const struct recorded_call *call = &calls.items[lease->recorded_calls];
    if (call->purpose != reservation->purpose)
        return error_set(err, "its context is summarised at another step than in the recording");
    reservation->terms = call->terms;
    return 0;
}

struct attempt recorded_attempt(struct lease *lease)
{
    const struct recorded_call *call = &lease->recorded->calls.items[lease->recorded_calls++];
    if (call->reply)
        return (struct attempt){ATTEMPT_REPLIED, call->reply, call->usage};
    return (struct attempt){ATTEMPT_OVERFLOW, .error = call->overflow ? call->overflow : ""};
}

static struct recorded_result_list latest_results(const struct lease *lease)
{
    return lease->recorded_calls ? lease->recorded->calls.items[lease->recorded_calls - 1].results
                                 : (struct recorded_result_list){0};
}

struct action_result recorded_result(const struct lease *lease, const struct action *action)
{
    struct action_list actions = step_latest(lease_transcript(lease)).decided->decision->actions;
    struct recorded_result_list results = latest_results(lease);
    /* Some models give several calls the same id, so it is the address that is compared. */
    EACH (recorded, results)
        if ((size_t)recorded->action < actions.count &&
            actions.items[recorded->action].id == action->id)
            return *recorded->result;
    return (struct action_result){OUTCOME_FAILED, "the recording has no result for this call."};
}

struct numbered_result_list recorded_results(const struct lease *lease, struct action_list actions)
{
    struct numbered_result *results =
        arena_new(lease->arena, struct numbered_result, actions.count);
    for (size_t i = 0; i < actions.count; i++) {
        struct action_result result = recorded_result(lease, &actions.items[i]);
        results[i] =
            (struct numbered_result){(int64_t)i + 1, COPY(lease->arena, action_result, &result)};
    }
    return (struct numbered_result_list){results, actions.count};
}

bool recorded_step_was_denied(const struct lease *lease)
{
    struct recorded_result_list results = latest_results(lease);
    EACH (recorded, results)
        if (recorded->result->outcome != OUTCOME_DENIED)
            return false;
    return results.count > 0;
}
