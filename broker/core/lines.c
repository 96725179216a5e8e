#include "broker/core/lines.h"

#include "broker/core/placement.h"
#include "common/pipeline/pipeline.h"

#define JOBS_PER_WORKER 256
#define STARTING_LEAST 4
#define BUSY_SLOTS_PER_START 12

struct line {
    char *key;
    GQueue waiting;
    GList link;
};

/* What an activation asks of a worker. */
struct need {
    const char *worker; /* that one and no other; or NULL for the fleet */
    struct texts tags;
    const struct provider *provider; /* whose keys it must have, or NULL */
    const char *workspace_id;        /* or NULL */
    const char *service;             /* of an external participant, or NULL */
    bool insists;                    /* on that workspace, even while it has no worker */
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

/* A participant stays with the files that it has used. It also joins those of an earlier one,
 * unless its tags send it elsewhere; and if a model worked on them, no other copy will do. */
static void choose_workspace(const struct activation *activation, struct need *need)
{
    const struct agent *agent = activation->agent;
    const GArray *stays = activation->run->stays;
    for (guint i = 0; i < stays->len && agent_uses_files(agent); i++) {
        const struct stay *stay = &g_array_index(stays, struct stay, i);
        bool is_turn_or_job = activation->lease_kind != LEASE_NOTIFY;
        bool is_own = is_turn_or_job && g_str_equal(stay->agent->name, agent->name);
        bool by_model = stay->agent->model || stay->agent->claude_code;
        if (is_own ||
            (!first_missing(agent->tags, stay->agent->tags) && (by_model || !need->insists))) {
            need->workspace_id = stay->workspace_id;
            need->insists = is_own || (is_turn_or_job && by_model);
        }
        if (is_own)
            return;
    }
}

static struct need need_of(const struct core *core, const struct activation *activation)
{
    const struct agent *agent = activation->agent;
    if (agent->external)
        return (struct need){.tags = agent->tags, .service = agent->external->service};
    if (!run_is_on_fleet(activation->run))
        return (struct need){.worker = activation->run->worker};
    const struct actor *parked = placement_parked_for(core, activation);
    struct need need = {parked && !worker_is_leaving(parked->worker) ? parked->worker->id.text
                                                                     : NULL,
                        agent->tags, agent->model ? agent->model->provider : NULL};
    choose_workspace(activation, &need);
    return need;
}

static const char *missing_variable(const struct need *need, const struct offer *offer)
{
    if (!need->provider)
        return NULL;
    EACH (header, need->provider->headers_env)
        if (!contains(offer->variables, header->variable))
            return header->variable;
    const char *key = need->provider->api_key_env;
    return key && !contains(offer->variables, key) ? key : NULL;
}

/* How many of a need's parts a worker meets, in the order in which they are explained. */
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
    EACH_VALUE (const struct worker, worker, core->workers) {
        if (fit_of(need, worker) > *fit) {
            *fit = fit_of(need, worker);
            best = worker;
        }
    }
    return best;
}

static int64_t room_on(const struct worker *worker, bool for_job)
{
    if (!worker || !worker->name)
        return 0;
    if (worker->fleet && worker->fleet->services.count)
        return worker->slots && !worker->actor_count;
    return for_job ? JOBS_PER_WORKER - (int64_t)worker->jobs
                   : (int64_t)worker->slots - (int64_t)worker->busy;
}

/* A turn that waits behind a few starts often finds that an actor has come free meanwhile. Not so
 * on a fleet, where a start is mostly the network's round trips, and those should overlap. */
static bool should_await_starts(const struct core *core, const struct worker *worker,
                                const struct activation *activation)
{
    return !worker->fleet && !activation->job &&
           worker->starting >= MAX(STARTING_LEAST, worker->busy / BUSY_SLOTS_PER_START) &&
           !placement_idle_for(core, worker, activation);
}

static struct worker *choose_worker(const struct core *core, const struct activation *activation)
{
    struct need need = need_of(core, activation);
    bool for_job = activation->job != NULL;
    struct worker *chosen = need.worker ? g_hash_table_lookup(core->workers, need.worker) : NULL;
    enum fit enough = FIT_ALL;
    if (need.workspace_id && !need.insists)
        best_fit(core, &need, &enough);
    EACH_VALUE (struct worker, worker, core->workers) {
        if (need.worker)
            break;
        if (room_on(worker, for_job) > room_on(chosen, for_job) &&
            fit_of(&need, worker) >= MAX(enough, FIT_KEYS))
            chosen = worker;
    }
    return room_on(chosen, for_job) > 0 ? chosen : NULL;
}

static char *key_of(const struct core *core, const struct activation *activation)
{
    struct need need = need_of(core, activation);
    const char *group = activation->run->submission->group;
    GString *key = g_string_new(activation->job ? "job\n" : "slot\n");
    g_string_append_printf(key, "%s\n%s\n%d%s\n", group ? group : "",
                           need.worker ? need.worker : "", need.insists,
                           need.workspace_id ? need.workspace_id : "");
    g_string_append_printf(key, "%s\n", need.service ? need.service : "");
    EACH (tag, need.tags)
        g_string_append_printf(key, "%s\n", *tag);
    if (need.provider) {
        g_string_append_printf(key, "=%s",
                               need.provider->api_key_env ? need.provider->api_key_env : "");
        EACH (header, need.provider->headers_env)
            g_string_append_printf(key, "=%s", header->variable);
    }
    return g_string_free(key, FALSE);
}

void line_destroy(struct line *line)
{
    g_queue_clear(&line->waiting);
    g_free(line->key);
    g_free(line);
}

void lines_join(struct core *core, struct activation *activation)
{
    g_autofree char *key = key_of(core, activation);
    struct line *line = g_hash_table_lookup(core->lines, key);
    if (!line) {
        line = g_new(struct line, 1);
        *line = (struct line){g_steal_pointer(&key), .link.data = line};
        g_hash_table_insert(core->lines, line->key, line);
        g_queue_push_tail_link(&core->rota, &line->link);
    }
    /* One whose model call is ready to be granted has done its waiting. */
    (activation->ask ? g_queue_push_head : g_queue_push_tail)(&line->waiting, activation);
    activation->queued = activation->ask ? line->waiting.head : line->waiting.tail;
    activation->line = line;
}

void lines_leave(struct core *core, struct activation *activation)
{
    struct line *line = g_steal_pointer(&activation->line);
    if (!line)
        return;
    g_queue_delete_link(&line->waiting, g_steal_pointer(&activation->queued));
    if (line->waiting.length)
        return;
    g_queue_unlink(&core->rota, &line->link);
    g_hash_table_remove(core->lines, line->key);
}

static bool has_any_room(const struct core *core)
{
    EACH_VALUE (const struct worker, worker, core->workers)
        if (room_on(worker, false) > 0)
            return true;
    return false;
}

void lines_serve(struct core *core, bool (*place)(struct core *core, struct worker *worker,
                                                  struct activation *activation))
{
    bool has_room = core->rota.length && has_any_room(core);
    for (GList *link = core->rota.head; link;) {
        struct line *line = link->data;
        struct activation *first = g_queue_peek_head(&line->waiting);
        struct worker *worker = has_room || first->job ? choose_worker(core, first) : NULL;
        if (!worker || should_await_starts(core, worker, first)) {
            link = link->next;
            continue;
        }
        if (!place(core, worker, first))
            return;
        /* To the back, where this walk comes to it again. */
        GList *before = link->prev;
        g_queue_unlink(&core->rota, link);
        g_queue_push_tail_link(&core->rota, link);
        lines_leave(core, first);
        link = before ? before->next : core->rota.head;
        has_room = has_any_room(core);
    }
}

static const char *explain(const struct core *core, const struct activation *activation,
                           struct arena *arena)
{
    struct need need = need_of(core, activation);
    enum fit fit;
    const struct worker *best = best_fit(core, &need, &fit);
    const char *name = activation->agent->name;
    if (need.worker)
        return NULL;
    if (fit == FIT_NONE && need.service)
        return arena_printf(arena, "no process serves %s, which %s needs; start one", need.service,
                            name);
    if (fit == FIT_NONE)
        return "no worker has joined the broker; start one with `troupe worker`";
    if (fit == FIT_FLEET) {
        g_autoptr(GString) flags = g_string_new(NULL);
        EACH (tag, need.tags)
            g_string_append_printf(flags, " --tag %s", *tag);
        return arena_printf(arena, "no worker has the tags of %s; start one with%s", name,
                            flags->str);
    }
    if (fit == FIT_TAGS)
        return arena_printf(arena, "no worker that could take %s has %s set; start one that has",
                            name, missing_variable(&need, best->fleet));
    if (fit == FIT_KEYS && need.insists)
        return arena_printf(
            arena, "%s needs the files of the workspace %s, and no worker there can take it", name,
            need.workspace_id);
    return NULL;
}

const char *core_obstacle(const struct core *core, const char *id, struct arena *arena)
{
    const struct run *run = g_hash_table_lookup(core->runs, id);
    const char *obstacle = NULL;
    if (!run || !run->working)
        return NULL;
    EACH_VALUE (const struct activation, activation, run->activations)
        if (activation->queued && !obstacle)
            obstacle = explain(core, activation, arena);
    return obstacle;
}
