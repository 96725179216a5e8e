#include "actors/sdk/c/result.h"

#include "common/protocol/shape_json.h"

struct troupe_result {
    struct arena *arena;
    const struct result *plain;
    const char *json;
    struct troupe_output *outputs;
    struct troupe_message *messages;
    struct troupe_turn *turns;
    struct troupe_request *pending;
};

static const char *as_json(const struct shape *shape, const void *value, struct arena *arena)
{
    g_autoptr(json_t) json = shape_to_json(shape, value);
    return g_strchomp(arena_adopt(arena, json_to_line(json)));
}

static double amount(struct maybe_real usd)
{
    return usd.known ? usd.value : -1;
}

static int64_t tokens(struct maybe_int count)
{
    return count.known ? count.value : -1;
}

struct troupe_result *sdk_result_create(const struct result *result)
{
    struct arena *arena = arena_create();
    const struct result *plain = COPY(arena, result, result);
    struct troupe_result *made = arena_new(arena, struct troupe_result, 1);
    *made =
        (struct troupe_result){arena,
                               plain,
                               as_json(result_shape(), plain, arena),
                               arena_new(arena, struct troupe_output, plain->outputs.count),
                               arena_new(arena, struct troupe_message, plain->conversation.count),
                               arena_new(arena, struct troupe_turn, plain->turns.count),
                               arena_new(arena, struct troupe_request, plain->pending.count)};
    EACH (output, plain->outputs)
        made->outputs[output - plain->outputs.items] = (struct troupe_output){
            output->agent, output->text, output->kind == OUTPUT_INTERMEDIATE};
    EACH (message, plain->conversation)
        made->messages[message - plain->conversation.items] =
            (struct troupe_message){role_names[message->role], message->agent, message->text};
    EACH (turn, plain->turns)
        made->turns[turn - plain->turns.items] =
            (struct troupe_turn){turn->agent,
                                 turn->text,
                                 turn->finish ? finish_names[turn->finish] : NULL,
                                 turn->steps,
                                 tokens(turn->input_tokens),
                                 tokens(turn->output_tokens),
                                 amount(turn->cost_usd)};
    EACH (row, plain->pending)
        made->pending[row - plain->pending.items] = (struct troupe_request){
            row->id,   row->agent,     approval_kind_names[row->kind],           row->text,
            row->tool, row->arguments, as_json(approval_row_shape(), row, arena)};
    return made;
}

void troupe_result_destroy(struct troupe_result *result)
{
    if (result)
        arena_destroy(result->arena);
}

enum troupe_status troupe_result_status(const struct troupe_result *result)
{
    static const enum troupe_status statuses[] = {
        [RUN_QUEUED] = TROUPE_QUEUED,      [RUN_RUNNING] = TROUPE_RUNNING,
        [RUN_WAITING] = TROUPE_WAITING,    [RUN_SLEEPING] = TROUPE_SLEEPING,
        [RUN_IDLE] = TROUPE_IDLE,          [RUN_PAUSED] = TROUPE_PAUSED,
        [RUN_DONE] = TROUPE_DONE,          [RUN_FAILED] = TROUPE_FAILED,
        [RUN_CANCELLED] = TROUPE_CANCELLED};
    return statuses[result->plain->status];
}

const char *troupe_result_text(const struct troupe_result *result)
{
    return result->plain->output;
}

const char *troupe_result_error(const struct troupe_result *result)
{
    return result->plain->error ? result->plain->error : result->plain->obstacle;
}

const char *troupe_result_reason(const struct troupe_result *result)
{
    return result->plain->reason ? pause_reason_names[result->plain->reason] : NULL;
}

const char *troupe_result_session_id(const struct troupe_result *result)
{
    return result->plain->session_id;
}

const struct troupe_turn *troupe_result_last(const struct troupe_result *result)
{
    /* A delegate's turn is listed after the turn that it served. */
    for (size_t i = result->plain->turns.count; i-- > 0;)
        if (!result->plain->turns.items[i].parent)
            return &result->turns[i];
    return NULL;
}

double troupe_result_cost_usd(const struct troupe_result *result)
{
    return amount(result->plain->cost_usd);
}

const char *troupe_result_json(const struct troupe_result *result)
{
    return result->json;
}

const struct troupe_output *troupe_result_outputs(const struct troupe_result *result, size_t *count)
{
    *count = result->plain->outputs.count;
    return result->outputs;
}

const struct troupe_message *troupe_result_messages(const struct troupe_result *result,
                                                    size_t *count)
{
    *count = result->plain->conversation.count;
    return result->messages;
}

const struct troupe_turn *troupe_result_turns(const struct troupe_result *result, size_t *count)
{
    *count = result->plain->turns.count;
    return result->turns;
}

const struct troupe_request *troupe_result_pending(const struct troupe_result *result,
                                                   size_t *count)
{
    *count = result->plain->pending.count;
    return result->pending;
}
