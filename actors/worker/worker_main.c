/* troupe-worker - offers slots to the broker, starts actors for it and reports their exits.
 *
 * usage: troupe-worker HOME ID SLOTS [NAME WORKSPACE WORKSPACE_ID [TAG]...]
 *
 * It inherits the lock for ID. With a name it serves a fleet, and a signal drains it. Without one
 * it is private: SLOTS is the least that it offers, and it also inherits a socket to the command
 * that owns it. It exits when that socket closes, unless the command first sent a struct
 * owner_order. Then it stays until the broker dismisses it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "actors/connection/link.h"
#include "actors/worker/spawner.h"
#include "actors/worker/worker_environment.h"
#include "common/base/clock.h"
#include "common/host/capacity.h"
#include "common/host/owner_order.h"
#include "common/host/process.h"
#include "common/host/settings.h"

#define WORKER_LOCK_FD PROCESS_FIRST_FD
#define OWNER_FD (PROCESS_FIRST_FD + 1)
#define HEARTBEATS_PER_TIMEOUT 6
#define FAREWELL_MS 1000
#define JOIN_WARNING_MS 3000
/* A refusal of its key does not wake the poll, so it looks at least this often. */
#define SLEEP_MS_MAX 1000

enum { ARG_HOME = 1, ARG_ID, ARG_SLOTS, ARG_NAME, ARG_WORKSPACE, ARG_WORKSPACE_ID, ARG_TAGS };

struct worker {
    struct arena *arena;
    struct settings settings;
    struct uplink *uplink;
    struct link *link;
    struct spawner *spawner;
    struct msg_heartbeat heartbeat;
    int64_t heartbeat_ms;   /* when the next heartbeat is due */
    int64_t unanswered_ms;  /* when the oldest unanswered heartbeat was sent, or 0 */
    bool joined;            /* the broker is answering */
    bool has_logged_status; /* it has had an answer, or has logged that none comes */
    bool done, failed;
    bool has_owner;       /* it is private, and still belongs to the command that started it */
    GPtrArray *kept_runs; /* the ids of those that are to outlive the owner */
    int64_t withdrawal;   /* the id of its request to withdraw all the other runs, or 0 */
};

static void on_actor_exit(void *context, const char *actor, const char *cause)
{
    struct worker *worker = context;
    link_request(worker->link, (struct msg){.type = MSG_EXITED, .exited = {actor, cause}});
    /* The broker may be waiting for this count to fall before it dismisses the worker. */
    if (worker->heartbeat.exit_policy)
        worker->heartbeat_ms = 0;
}

static void send_heartbeat(struct worker *worker)
{
    int64_t now_ms = clock_monotonic_ms();
    worker->heartbeat.actors = (int64_t)spawner_actor_count(worker->spawner);
    if (worker->heartbeat.exit_policy == EXIT_POLICY_DETACHED && !worker->heartbeat.environment)
        worker->heartbeat.environment = worker_environment_digest(worker->arena);
    link_notify(worker->link, (struct msg){.type = MSG_HEARTBEAT, .heartbeat = worker->heartbeat});
    worker->heartbeat_ms = now_ms + worker->settings.broker_timeout_ms / HEARTBEATS_PER_TIMEOUT;
    if (!worker->unanswered_ms)
        worker->unanswered_ms = now_ms;
}

static void set_joined(struct worker *worker, bool joined)
{
    if (worker->heartbeat.fleet && joined != worker->joined)
        log_line(joined ? "%s has joined the broker" : "%s has lost the broker, and waits for it",
                 worker->heartbeat.name);
    worker->joined = joined;
}

static void on_ok(struct worker *worker, int64_t request)
{
    /* Not sooner, since a detached worker's runs may move to another, out of that request's reach.
     */
    if (request && request == worker->withdrawal) {
        worker->heartbeat.exit_policy = EXIT_POLICY_DETACHED;
        worker->heartbeat_ms = 0;
        return;
    }
    worker->unanswered_ms = 0;
    worker->has_logged_status = true;
    set_joined(worker, true);
}

static void give_up(struct worker *worker, const char *why)
{
    log_line("%s", why);
    worker->done = worker->failed = true;
}

static void read_messages(struct worker *worker)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg msg;
    while (link_read(worker->link, &msg, arena)) {
        if (msg.type == MSG_WELCOME)
            send_heartbeat(worker);
        else if (msg.type == MSG_OK)
            on_ok(worker, msg.id);
        else if (msg.type == MSG_SPAWN)
            spawner_start_actor(worker->spawner, msg.spawn.actor, msg.spawn.copy);
        else if (msg.type == MSG_KILL)
            spawner_kill_actor(worker->spawner, msg.kill.actor);
        else if (msg.type == MSG_DISMISS)
            worker->done = true;
        else if (msg.type == MSG_REFUSED)
            give_up(worker,
                    arena_printf(arena, "the broker refused this worker: %s", msg.refused.error));
    }
}

static void read_owner(struct worker *worker)
{
    struct owner_order order;
    bool has_order = read(OWNER_FD, &order, sizeof order) == sizeof order;
    if (has_order && !order.exit_policy) {
        g_ptr_array_add(worker->kept_runs, g_strdup(order.kept_run.text));
        return;
    }
    struct texts kept = {(const char **)worker->kept_runs->pdata, worker->kept_runs->len};
    worker->has_owner = false;
    if (has_order)
        worker->heartbeat.exit_policy = order.exit_policy;
    else if (kept.count)
        worker->withdrawal = link_request(
            worker->link, (struct msg){.type = MSG_WITHDRAW, .withdraw = {.except = kept}});
    else
        worker->done = true;
    send_heartbeat(worker);
}

/* A wrong address, or another broker's key, looks just like a broker that has yet to start. */
static void log_if_unanswered(struct worker *worker, int64_t now_ms)
{
    if (worker->has_logged_status || !worker->uplink->addresses ||
        now_ms - worker->unanswered_ms < JOIN_WARNING_MS)
        return;
    worker->has_logged_status = true;
    log_line("no broker answers at %s yet; check that one listens there, and that the key was made "
             "for it",
             worker->uplink->addresses);
}

/* Returns how long it may sleep. */
static int maintain_connection(struct worker *worker)
{
    int64_t now_ms = clock_monotonic_ms();
    int64_t timeout_ms = worker->settings.broker_timeout_ms;
    /* The timeout counts from the last heartbeat that the broker is known to have had, which was
     * one interval before the first unanswered one. */
    bool cut_off = worker->unanswered_ms && now_ms - worker->unanswered_ms >=
                                                timeout_ms - timeout_ms / HEARTBEATS_PER_TIMEOUT;
    if (cut_off) {
        spawner_kill_all(worker->spawner, "was killed because its worker lost the broker");
        set_joined(worker, false);
        worker->done |= worker->heartbeat.fleet && worker->heartbeat.exit_policy;
    }
    if (now_ms >= worker->heartbeat_ms)
        send_heartbeat(worker);
    log_if_unanswered(worker, now_ms);
    int wait_ms = clock_until_ms(worker->heartbeat_ms, SLEEP_MS_MAX);
    struct error err;
    if (link_before_sleep(worker->link, &wait_ms, &err) == 0)
        return wait_ms;
    if (cut_off || worker->uplink->addresses || link_has_outdated_broker(worker->link) ||
        home_check(worker->uplink->home, &err) < 0)
        give_up(worker, err.text);
    else
        log_line("%s", err.text);
    return wait_ms;
}

static void on_signal(struct worker *worker)
{
    if (!worker->heartbeat.fleet || worker->heartbeat.exit_policy || !worker->joined) {
        worker->done = true;
        return;
    }
    log_line("draining; a second signal ends its work at once");
    worker->heartbeat.exit_policy = EXIT_POLICY_DRAINING;
    send_heartbeat(worker);
}

static void serve(struct worker *worker, int signal_fd)
{
    while (!worker->done) {
        int wait_ms = maintain_connection(worker);
        struct poll_item watches[] = {{link_socket(worker->link)},
                                      {.fd = spawner_fd(worker->spawner)},
                                      {.fd = worker->has_owner ? OWNER_FD : -1},
                                      {.fd = signal_fd}};
        poll_wait(watches, G_N_ELEMENTS(watches), worker->done ? 0 : wait_ms);
        if (watches[1].ready)
            spawner_collect(worker->spawner);
        if (watches[2].ready)
            read_owner(worker);
        read_messages(worker);
        if (watches[3].ready && process_next_signal(signal_fd))
            on_signal(worker);
    }
}

/* Tells the broker that this worker has left, so that it need not wait for the worker's timeout.
 * Call it once the actors are gone. */
static void say_farewell(struct link *link)
{
    g_autoptr(Arena) arena = arena_create();
    int64_t request = link_request(link, (struct msg){.type = MSG_FAREWELL});
    for (int64_t until_ms = clock_monotonic_ms() + FAREWELL_MS; clock_monotonic_ms() < until_ms;) {
        poll_wait(&(struct poll_item){link_socket(link)}, 1, clock_until_ms(until_ms, FAREWELL_MS));
        for (struct msg msg; link_read(link, &msg, arena);)
            if (msg.id == request)
                return;
    }
}

/* Only their names: the broker needs to know which providers this worker can call. */
static struct texts variables_set(struct arena *arena)
{
    g_auto(GStrv) all = g_listenv();
    const char **names = arena_new(arena, const char *, g_strv_length(all));
    size_t count = 0;
    for (char **name = all; *name; name++)
        if (g_str_is_ascii(*name) && g_strcmp0(g_getenv(*name), "") > 0)
            names[count++] = arena_text(arena, *name);
    return (struct texts){names, count};
}

static int64_t private_slots(const struct settings *settings, int64_t least)
{
    if (settings->private_slots)
        return settings->private_slots;
    int64_t room = capacity_slots();
    return CLAMP(room, least, SLOTS_MAX);
}

int main(int argc, char **argv)
{
    bool for_fleet = argc >= ARG_TAGS;
    if (argc != ARG_NAME && !for_fleet) {
        fputs("troupe-worker is started by troupe\n", stderr);
        return 2;
    }
    process_prepare();
    int signal_fd = process_catch_signals((int[]){SIGINT, SIGTERM, SIGHUP, 0});
    g_autoptr(Arena) arena = arena_create();
    const char *name = for_fleet && *argv[ARG_NAME]
                           ? argv[ARG_NAME]
                           : arena_printf(arena, "%.64s-%d", g_get_host_name(), getpid());
    g_autoptr(GPtrArray) kept_runs = g_ptr_array_new_with_free_func(g_free);
    struct worker worker = {arena, .heartbeat = {name, getpid(), strtol(argv[ARG_SLOTS], NULL, 10)},
                            .has_owner = !for_fleet, .kept_runs = kept_runs};
    worker.heartbeat.revision = PROTOCOL_REVISION;
    struct offer offer;
    if (for_fleet) {
        offer = (struct offer){argv[ARG_WORKSPACE_ID],
                               .tags = {(const char **)argv + ARG_TAGS, (size_t)argc - ARG_TAGS},
                               variables_set(arena)};
        worker.heartbeat.fleet = &offer;
    }

    struct error err;
    g_autoptr(Uplink) uplink = worker.uplink = uplink_open(argv[ARG_HOME], &err);
    if (uplink && settings_read(&worker.settings, &err) == 0) {
        worker.heartbeat.timeout_ms = worker.settings.worker_timeout_ms;
        worker.spawner = spawner_create(uplink->home, for_fleet ? argv[ARG_WORKSPACE] : NULL,
                                        WORKER_LOCK_FD, on_actor_exit, &worker);
        if (!for_fleet)
            worker.heartbeat.slots = private_slots(&worker.settings, worker.heartbeat.slots);
        worker.link = link_open(uplink, argv[ARG_ID], true, &err);
    }
    if (worker.link)
        serve(&worker, signal_fd);
    else
        give_up(&worker, err.text);
    spawner_destroy(worker.spawner);
    if (for_fleet && worker.joined && !worker.failed)
        say_farewell(worker.link);
    link_close(worker.link);
    return worker.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
