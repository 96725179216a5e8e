#include "broker/core/handlers/run_workers.h"

#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/workers.h"

int run_workers_check(const struct core *core, const struct request *request, const char *worker,
                      struct error *err)
{
    const struct run *run = request->run;
    if (core->stopping)
        return error_set(err, "the broker is stopping");
    if (run ? run_is_on_fleet(run) : g_str_equal(worker, WORKER_FLEET))
        return 0;
    if (peer_key(request->peer) || (run && g_str_equal(worker, WORKER_FLEET)))
        return error_set(err, "this run is for a private worker, so it goes on only from the "
                              "broker's own host, without --broker");
    return id_is_valid(worker) ? 0 : error_set(err, "a worker's id is 16 hexadecimal digits");
}

void run_workers_offer(struct core *core, const struct request *request, const char *worker)
{
    if (id_is_valid(worker) && !peer_key(request->peer) &&
        !workers_has(core, request->run->worker) && !core->stopping)
        leases_move_run(core, request->run, worker);
}
