#include "broker/core/scheduler/worker_match.h"

#include "broker/core/scheduler/actor_pool.h"
#include "broker/core/state/isolation.h"
#include "common/base/each.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/variables.h"

/* A worker with more slots than this runs as many jobs as it has slots. */
#define JOBS_PER_WORKER 256

/* What an activation needs of a worker. */
struct need {
    const char *worker; /* that one and no other; or NULL for the fleet */
    struct texts tags;
    const struct agent *keys_of; /* for all of whose models it must have keys, or NULL */
    const char *workspace_id;    /* whose files it should see, or NULL */
    const char *service;         /* of an external participant, or NULL */
    bool insists;                /* on that workspace, even while no worker is there */
};

static bool contains(struct texts list, const char *text)
{
    EACH (item, list)
        if (g_str_equal(*item, text))
            return true;
    return false;
}

static const char *first_missing(struct texts wanted, struct texts had)
{
    EACH (item, wanted)
        if (!contains(had, *item))
            return *item;
    return NULL;
}

/* A participant that has used files on a worker needs that workspace again. One that has not yet
 * goes where an earlier participant used files, unless it needs a tag which that one did not. It
 * insists on going there if a model worked on those files, since no other copy has the changes. */
static void choose_workspace(const struct activation *activation, struct need *need)
{
    const struct agent *agent = activation->agent;
    const GArray *affinities = activation->run->leases.affinities;
    for (guint i = 0; i < affinities->len && agent_uses_files(agent); i++) {
        const struct workspace_affinity *affinity =
            &g_array_index(affinities, struct workspace_affinity, i);
        bool is_turn_or_job = activation->lease_kind != LEASE_NOTIFY;
        bool is_own = is_turn_or_job && g_str_equal(affinity->agent->name, agent->name);
        bool by_model =
            kind_of(affinity->agent)->is_language_model || affinity->agent->applies_patch;
        if (is_own ||
            (!first_missing(agent->tags, affinity->agent->tags) && (by_model || !need->insists))) {
            need->workspace_id = affinity->workspace_id;
            need->insists = is_own || (is_turn_or_job && by_model);
        }
        if (is_own)
            return;
    }
}

static struct need need_of(const struct core *core, const struct activation *activation)
{
    const struct agent *agent = activation->agent;
    if (kind_of(agent)->is_self_hosted)
        return (struct need){.tags = agent->tags, .service = agent->external->service};
    if (!run_is_on_fleet(activation->run))
        return (struct need){.worker = activation->run->worker};
    const struct actor *parked = actor_pool_parked_for(core, activation);
    struct need need = {parked && !worker_is_leaving(parked->worker) ? parked->worker->id.text
                                                                     : NULL,
                        agent->tags, agent};
    choose_workspace(activation, &need);
    return need;
}

static const char *missing_variable(const struct need *need, const struct offer *offer)
{
    const char *missing = NULL;
    for (size_t i = 0; need->keys_of && !missing && agent_model(need->keys_of, i); i++)
        missing = variables_missing_key(offer->variables, agent_model(need->keys_of, i)->provider);
    return missing;
}

/* How many parts of a need a worker meets. They are tested, and explained, in this order. */
enum fit { FIT_NONE, FIT_FLEET, FIT_TAGS, FIT_KEYS, FIT_ALL };

static enum fit fit_of(const struct need *need, const struct worker *worker)
{
    if (!worker->fleet || worker_is_leaving(worker))
        return FIT_NONE;
    if (need->service ? !contains(worker->fleet->services, need->service)
                      : worker->fleet->services.count > 0)
        return FIT_NONE;
    if (first_missing(need->tags, worker->fleet->tags))
        return FIT_FLEET;
    if (missing_variable(need, worker->fleet))
        return FIT_TAGS;
    bool has_files =
        !need->workspace_id || g_str_equal(need->workspace_id, worker->fleet->workspace_id);
    return has_files ? FIT_ALL : FIT_KEYS;
}

static const struct worker *best_fit(const struct core *core, const struct need *need,
                                     enum fit *fit)
{
    const struct worker *best = NULL;
    *fit = FIT_NONE;
    EACH_VALUE (const struct worker, worker, core->scheduler->workers) {
        if (fit_of(need, worker) > *fit) {
            *fit = fit_of(need, worker);
            best = worker;
        }
    }
    return best;
}

static int64_t room_on(const struct worker *worker, bool for_job)
{
    if (!worker || !worker->name || worker->is_outdated)
        return 0;
    if (worker->fleet && worker->fleet->services.count)
        return worker->slots && !worker->actor_count;
    return for_job ? (int64_t)MAX(worker->slots, JOBS_PER_WORKER) - (int64_t)worker->jobs
                   : (int64_t)worker->slots - (int64_t)worker->busy;
}

bool worker_match_any_room(const struct core *core)
{
    EACH_VALUE (const struct worker, worker, core->scheduler->workers)
        if (room_on(worker, false) > 0)
            return true;
    return false;
}

/* An isolated step stays on the worker that has its copy, as long as that one fits. It cannot move
 * while actors are at work there. False if the activation is free to go anywhere. */
static bool follow_copy(const struct core *core, const struct activation *activation,
                        const struct need *need, struct worker **chosen)
{
    const struct isolation *isolation = isolation_of(activation);
    if (!isolation)
        return false;
    if (!run_is_on_fleet(activation->run)) {
        bool waits = isolation->actors && g_strcmp0(isolation->busy_worker.text, need->worker) != 0;
        *chosen = waits ? NULL : *chosen;
        return waits;
    }
    const char *id = isolation->actors ? isolation->busy_worker.text : isolation->worker;
    struct worker *holder = id ? workers_find(core, id) : NULL;
    bool fits = holder && fit_of(need, holder) >= (need->insists ? FIT_ALL : FIT_KEYS);
    if (fits || isolation->actors)
        *chosen = fits && room_on(holder, activation->job != NULL) > 0 ? holder : NULL;
    return fits || isolation->actors;
}

struct worker *worker_match_choose(const struct core *core, const struct activation *activation)
{
    struct need need = need_of(core, activation);
    bool for_job = activation->job != NULL;
    struct worker *chosen = need.worker ? workers_find(core, need.worker) : NULL;
    if (follow_copy(core, activation, &need, &chosen))
        return chosen;
    enum fit enough = FIT_ALL;
    if (need.workspace_id && !need.insists)
        best_fit(core, &need, &enough);
    EACH_VALUE (struct worker, worker, core->scheduler->workers) {
        if (need.worker)
            break;
        if (room_on(worker, for_job) > room_on(chosen, for_job) &&
            fit_of(&need, worker) >= MAX(enough, FIT_KEYS))
            chosen = worker;
    }
    return room_on(chosen, for_job) > 0 ? chosen : NULL;
}

char *worker_match_key(const struct core *core, const struct activation *activation)
{
    struct need need = need_of(core, activation);
    const char *group = activation->run->submission->group;
    GString *key = g_string_new(activation->job ? "job\n" : "slot\n");
    g_string_append_printf(key, "%s\n%s\n%d%s\n", group ? group : "",
                           need.worker ? need.worker : "", need.insists,
                           need.workspace_id ? need.workspace_id : "");
    g_string_append_printf(key, "%s\n", need.service ? need.service : "");
    if (run_is_on_fleet(activation->run))
        g_string_append(key,
                        isolation_copy_name(activation->run, isolation_of(activation), "").text);
    EACH (tag, need.tags)
        g_string_append_printf(key, "%s\n", *tag);
    for (size_t i = 0; need.keys_of && agent_model(need.keys_of, i); i++) {
        const struct provider *provider = agent_model(need.keys_of, i)->provider;
        g_string_append_printf(key, "=%s", provider->api_key_env ? provider->api_key_env : "");
        EACH (header, provider->headers_env)
            g_string_append_printf(key, "=%s", header->variable);
    }
    return g_string_free(key, FALSE);
}

static const char *explain(const struct core *core, const struct activation *activation,
                           struct cause *cause, struct arena *arena)
{
    struct need need = need_of(core, activation);
    enum fit fit;
    const struct worker *best = best_fit(core, &need, &fit);
    const char *name = activation->agent->name;
    if (need.worker)
        return NULL;
    if (fit == FIT_NONE && need.service) {
        *cause = (struct cause){CAUSE_NO_FIT_WORKER, need.service};
        return arena_printf(arena, "no process serves %s, which %s needs; start one", need.service,
                            name);
    }
    if (fit == FIT_NONE) {
        *cause = (struct cause){CAUSE_NO_WORKERS};
        return "no worker has joined the broker";
    }
    if (fit == FIT_FLEET) {
        *cause = (struct cause){CAUSE_MISSING_TAGS, .tags = need.tags};
        return arena_printf(arena, "no worker has the tags of %s", name);
    }
    if (fit == FIT_TAGS) {
        *cause = (struct cause){CAUSE_NO_FIT_WORKER, missing_variable(&need, best->fleet)};
        return arena_printf(arena, "no worker that could take %s has %s set; start one that has",
                            name, cause->name);
    }
    if (fit == FIT_KEYS && need.insists) {
        *cause = (struct cause){CAUSE_NO_FIT_WORKER, need.workspace_id};
        return arena_printf(
            arena, "%s needs the files of the workspace %s, and no worker there can take it", name,
            need.workspace_id);
    }
    return NULL;
}

struct obstacle worker_match_obstacle(const struct core *core, const struct run *run,
                                      struct arena *arena)
{
    if (!run || !run->live.working)
        return (struct obstacle){0};
    EACH_VALUE (const struct activation, activation, run->flow.activations) {
        struct cause cause;
        const char *text = activation->live.queue ? explain(core, activation, &cause, arena) : NULL;
        if (text)
            return (struct obstacle){text, COPY(arena, cause, &cause)};
    }
    return (struct obstacle){0};
}
