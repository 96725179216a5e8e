#include "broker/core/handlers/workers.h"

#include <string.h>

#include "broker/core/flow/recovery.h"
#include "broker/core/flow/run_moves.h"
#include "broker/core/scheduler/actor_pool.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/workers.h"
#include "broker/core/state/run_cache.h"

#define HEARTBEAT_BYTES_MAX (256 * KIB)

/* A service only runs its user's functions. Any other worker's actors must know every field of a
 * pipeline and of an assignment. */
static bool is_outdated(const struct msg_heartbeat *heartbeat)
{
    return heartbeat->revision < PROTOCOL_REVISION &&
           !(heartbeat->fleet && heartbeat->fleet->services.count);
}

int on_heartbeat(struct core *core, struct request *request, struct error *err)
{
    const struct msg_heartbeat *heartbeat = &request->msg->heartbeat;
    if (strlen(heartbeat->name) > 2 * (size_t)NAME_BYTES_MAX)
        return error_set(err, "the worker's name is too long");
    if (shape_packed_size(msg_heartbeat_shape(), heartbeat) > HEARTBEAT_BYTES_MAX)
        return error_set(err, "the worker's tags and the names of its variables are too many");
    if (peer_key(request->peer) && !heartbeat->fleet)
        return error_set(err, "a worker on another host must offer itself to the fleet");
    workers_take_heartbeat(core, request->peer, heartbeat);
    struct worker *worker = workers_find(core, request->peer);
    worker->is_outdated = is_outdated(heartbeat);
    /* A refused worker kills its actors, so the calls and commands that they have begun end first.
     */
    if (worker->is_outdated && !worker->busy && !worker->jobs) {
        recovery_lose_worker(core, worker, "its worker is from an earlier version of troupe");
        return error_set(err, "it is from an earlier version of troupe than the broker; upgrade "
                              "it, and start it again");
    }
    run_moves_merge(core, worker);
    request->answer.type = MSG_OK;
    return 0;
}

int on_withdraw(struct core *core, struct request *request, struct error *err)
{
    const struct msg *msg = request->msg;
    const char *id = msg->withdraw.worker ? msg->withdraw.worker : request->peer;
    const struct worker *worker = workers_find(core, id);
    if (msg->run && !(request->run = run_cache_require(core, msg->run, err)))
        return -1;
    if (worker && !msg->run)
        run_moves_withdraw_all(core, worker, msg->withdraw.except);
    else if (worker && g_str_equal(request->run->worker, id))
        run_moves_withdraw(core, request->run);
    return 0;
}

int on_farewell(struct core *core, struct request *request, UNUSED struct error *err)
{
    struct worker *worker = workers_find(core, request->peer);
    if (worker)
        recovery_lose_worker(core, worker, "its worker has left");
    request->answer.type = MSG_OK;
    return 0;
}

int on_exited(struct core *core, struct request *request, UNUSED struct error *err)
{
    const struct msg_exited *exited = &request->msg->exited;
    struct actor *actor = actor_pool_find(core, peer_beside(request->peer, exited->actor).text);
    struct worker *worker = workers_find(core, request->peer);
    /* The worker takes any `ok` as proof that its leases stand, so this must count as a heartbeat.
     */
    if (worker)
        worker->heard_ms = core->now.monotonic_ms;
    if (actor && actor->worker == worker)
        recovery_lose_actor(core, actor, actor->kill_reason ? actor->kill_reason : exited->cause);
    request->answer.type = MSG_OK;
    return 0;
}

int on_hello(struct core *core, struct request *request, UNUSED struct error *err)
{
    leases_greet(core, request->peer, request->msg);
    return 0;
}
