#include "broker/core/waiters.h"

#include "broker/core/result.h"
#include "broker/core/runs.h"
#include "broker/core/workers.h"

/* Past this the oldest is forgotten. If it still lives, it asks again. */
#define WAITERS_MAX 256

static void send_result(struct core *core, const struct run *run, const struct waiter *waiter)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg_result page = result_page(run, &waiter->show, arena);
    ((struct result *)page.result)->obstacle = core_obstacle(core, run->id, arena);
    page.seq = core->seq;
    page.worker = workers_has(core, run->worker) ? run->worker : NULL;
    core_send(core, waiter->peer.text,
              (struct msg){.type = MSG_RESULT, .id = waiter->request, .result = page});
}

static bool is_at_rest(const struct run *run, bool and_notified)
{
    if (run->working || run->stopping || run->leaving)
        return false;
    EACH_IN (const struct activation, errand, run->errands)
        if ((errand->queued || errand->actor) && (errand->job ? errand->job->noted : and_notified))
            return false;
    return true;
}

static bool is_over(const struct run *run, const struct waiter *waiter)
{
    return is_at_rest(run, waiter->show.notified) &&
           (run->stopped || run->run_seq > waiter->show.after);
}

static void add_waiter(struct run *run, struct waiter waiter)
{
    for (guint i = 0; i < run->waiters->len; i++) {
        const struct waiter *known = &g_array_index(run->waiters, struct waiter, i);
        if (known->request == waiter.request && g_str_equal(known->peer.text, waiter.peer.text))
            return;
    }
    if (run->waiters->len == WAITERS_MAX)
        g_array_remove_index(run->waiters, 0);
    g_array_append_val(run->waiters, waiter);
}

int on_show(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    struct run *run = runs_named(core, msg, err);
    if (!run)
        return -1;
    struct waiter waiter = {peer_of(peer), msg->id, msg->show};
    if (msg->show.wait)
        add_waiter(run, waiter);
    else
        send_result(core, run, &waiter);
    return 0;
}

void waiters_answer(struct core *core, struct run *run)
{
    for (guint i = run->waiters->len; i-- > 0;) {
        const struct waiter *waiter = &g_array_index(run->waiters, struct waiter, i);
        if (is_over(run, waiter)) {
            send_result(core, run, waiter);
            g_array_remove_index(run->waiters, i);
        }
    }
}

void core_refuse_waiters(struct core *core, const char *error)
{
    EACH_VALUE (struct run, run, core->runs) {
        for (guint i = 0; i < run->waiters->len; i++) {
            const struct waiter *waiter = &g_array_index(run->waiters, struct waiter, i);
            core_send(core, waiter->peer.text,
                      (struct msg){.type = MSG_BROKEN, .id = waiter->request, .broken = {error}});
        }
    }
}
