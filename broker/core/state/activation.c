#include "broker/core/state/activation.h"

#include "broker/core/state/run.h"
#include "common/pipeline/kinds.h"

struct turn *activation_open_turn(const struct activation *activation)
{
    return activation->turn && !activation->turn->finish ? activation->turn : NULL;
}

struct lease *activation_held_lease(const struct activation *activation)
{
    return activation->turn && activation->turn->lease->held ? activation->turn->lease : NULL;
}

bool activation_is_scheduled(const struct activation *activation)
{
    return activation->live.queue || activation->live.actor;
}

bool activation_has_unknown_outcome(const struct activation *activation)
{
    const struct turn *turn = activation->turn;
    /* The unknown outcome of an action is not meant here: the model is told of that, and decides.
     */
    return turn && turn->progress.open_intent && !turn->progress.decision &&
           !activation->is_closed && !agent_may_repeat_turn(activation->agent);
}

bool activation_may_wake(const struct activation *activation)
{
    return !activation->is_closed &&
           (activation->timers.wakeup || activation->timers.interval_due_ms ||
            activation->jobs.running || activation->jobs.unannounced);
}

int64_t activation_interval_due_ms(const struct activation *activation)
{
    return activation->run->lifecycle.failure ? 0 : activation->timers.interval_due_ms;
}

int64_t activation_max_turns(const struct activation *activation)
{
    const struct agent *step_agent = activation->step_agent;
    return (step_agent->every_ms ? step_agent : activation->agent)->max_turns;
}

bool activation_is_out_of_turns(const struct activation *activation)
{
    int64_t max_turns = activation_max_turns(activation);
    return max_turns && activation->unattended_turns >= max_turns;
}

bool activation_is_speaker(const struct activation *activation)
{
    return run_is_conversation(activation->run) && !activation->parent;
}

bool activation_outlives_failure(const struct activation *activation)
{
    return activation_is_speaker(activation) || activation->step_agent->every_ms;
}

struct job *activation_job(const struct activation *activation, const char *id)
{
    g_autofree char *key = g_strconcat(activation->key, "/", id, NULL);
    return g_hash_table_lookup(activation->run->background.jobs, key);
}

bool turn_is_by(const struct turn *turn, const struct agent *agent)
{
    return turn && g_str_equal(turn->agent->name, agent->name);
}

const struct message *conversation_last_by(const struct message *last, const struct agent *agent)
{
    while (last && (last->is_joined || !turn_is_by(last->turn, agent)))
        last = last->parent;
    return last;
}

bool turn_answers_for(const struct turn *turn, const char *name)
{
    return turn && !turn->handed_to &&
           (g_str_equal(turn->agent->name, name) ||
            g_str_equal(turn->activation->step_agent->name, name));
}

struct action_state *turn_next_state(const struct turn *turn)
{
    return turn_next_action(turn) ? &turn->progress.actions[turn->progress.results] : NULL;
}

const struct action *turn_next_action(const struct turn *turn)
{
    const struct decision *decision = turn->progress.decision;
    return decision && turn->progress.results < decision->actions.count
               ? &decision->actions.items[turn->progress.results]
               : NULL;
}

struct maybe_int tally_cost(const struct tally *tally)
{
    return (struct maybe_int){!tally->unknown_costs, tally->cost_nanousd};
}
