#include "common/pipeline/kinds.h"

static const struct participant_kind model_agent = {
    "agent",
    .is_language_model = true,
    .has_step_loop = true,
    .records_replies = true,
    .can_converse = true,
};

static const struct participant_kind command = {
    "command",
    .reads_last_message = true,
    .turn_is_effect = true,
};

static const struct participant_kind claude_code = {
    "claude_code",          .is_language_model = true, .turn_is_effect = true,
    .runs_own_tools = true, .has_allowance = true,     .can_converse = true,
};

static const struct participant_kind external = {
    "external",
    .has_step_loop = true,
    .recalls_replies = true,
    .turn_is_effect = true,
    .is_self_hosted = true,
    .can_converse = true,
};

static const struct participant_kind pipeline = {
    "pipeline",
    .has_flow = true,
};

static const struct participant_kind apply = {
    "apply",
    .reads_last_message = true,
    .turn_is_effect = true,
};

const struct participant_kind *kind_of(const struct agent *agent)
{
    if (agent->pipeline)
        return &pipeline;
    if (agent->applies_patch)
        return &apply;
    if (agent->external)
        return &external;
    if (agent->model)
        return &model_agent;
    return agent->claude_code ? &claude_code : &command;
}

bool agent_may_repeat_turn(const struct agent *agent)
{
    if (agent->external)
        return agent->external->idempotent;
    return agent->command ? agent->command->idempotent : !agent->applies_patch;
}
