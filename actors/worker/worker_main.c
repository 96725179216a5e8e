/* troupe-worker - offers slots to the broker, starts actors for it and reports their exits.
 *
 * usage: troupe-worker HOME ID SLOTS
 * It is handed the lock for ID, and a socket to the command that owns it. When that socket
 * closes it ends, unless a byte came first: that is its tenure, until the broker dismisses it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "actors/runtime/link.h"
#include "actors/worker/spawner.h"
#include "common/clock.h"
#include "common/process.h"
#include "common/settings.h"

#define PRESENCE_FD PROCESS_FIRST_FD
#define OWNER_FD (PROCESS_FIRST_FD + 1)
#define HEARTBEATS_PER_TIMEOUT 6

struct worker {
    struct settings settings;
    struct link *link;
    struct spawner *spawner;
    struct msg_heartbeat heartbeat;
    int64_t heartbeat_ms;  /* when the next is due */
    int64_t unanswered_ms; /* since when one has gone unanswered, or 0 */
    bool done;
};

static void on_actor_exit(void *context, const char *actor, const char *cause)
{
    struct worker *worker = context;
    link_request(worker->link, (struct msg){.type = MSG_EXITED, .exited = {actor, cause}});
    /* The broker may be waiting for this count to fall before it dismisses the worker. */
    if (worker->heartbeat.tenure)
        worker->heartbeat_ms = 0;
}

static void send_heartbeat(struct worker *worker)
{
    int64_t now_ms = clock_monotonic_ms();
    worker->heartbeat.actors = (int64_t)spawner_actor_count(worker->spawner);
    link_notify(worker->link, (struct msg){.type = MSG_HEARTBEAT, .heartbeat = worker->heartbeat});
    worker->heartbeat_ms = now_ms + worker->settings.broker_timeout_ms / HEARTBEATS_PER_TIMEOUT;
    if (!worker->unanswered_ms)
        worker->unanswered_ms = now_ms;
}

static void read_messages(struct worker *worker)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg msg;
    while (link_read(worker->link, &msg, arena)) {
        if (msg.type == MSG_WELCOME)
            send_heartbeat(worker);
        else if (msg.type == MSG_OK)
            worker->unanswered_ms = 0;
        else if (msg.type == MSG_SPAWN)
            spawner_start_actor(worker->spawner, msg.spawn.actor);
        else if (msg.type == MSG_KILL)
            spawner_kill_actor(worker->spawner, msg.kill.actor);
        else if (msg.type == MSG_DISMISS)
            worker->done = true;
        else if (msg.type == MSG_REFUSED)
            log_line("the broker refused this worker: %s", msg.refused.error);
    }
}

static void read_owner(struct worker *worker)
{
    uint8_t tenure;
    if (read(OWNER_FD, &tenure, 1) == 1)
        worker->heartbeat.tenure = tenure;
    else
        worker->done = true;
    send_heartbeat(worker);
}

/* Returns how long it may sleep. */
static int keep_in_touch(struct worker *worker)
{
    int64_t now_ms = clock_monotonic_ms();
    int64_t timeout_ms = worker->settings.broker_timeout_ms;
    /* That heartbeat went one interval after the last that the broker is known to have had. */
    bool cut_off = worker->unanswered_ms && now_ms - worker->unanswered_ms >=
                                                timeout_ms - timeout_ms / HEARTBEATS_PER_TIMEOUT;
    if (cut_off)
        spawner_kill_all(worker->spawner, "was killed because its worker lost the broker");
    if (now_ms >= worker->heartbeat_ms)
        send_heartbeat(worker);
    int wait_ms = clock_until_ms(worker->heartbeat_ms, (int)timeout_ms);
    struct error err;
    if (link_tend(worker->link, &wait_ms, &err) < 0) {
        log_line("%s", err.text);
        worker->done |= cut_off;
    }
    return wait_ms;
}

static void serve(struct worker *worker, int signal_fd)
{
    while (!worker->done) {
        int wait_ms = keep_in_touch(worker);
        struct wire_watch watches[] = {{link_wire(worker->link)},
                                       {.fd = spawner_fd(worker->spawner)},
                                       {.fd = worker->heartbeat.tenure ? -1 : OWNER_FD},
                                       {.fd = signal_fd}};
        wire_wait(watches, G_N_ELEMENTS(watches), wait_ms);
        if (watches[1].ready)
            spawner_collect(worker->spawner);
        if (watches[2].ready)
            read_owner(worker);
        read_messages(worker);
        worker->done |= watches[3].ready;
    }
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("troupe-worker is started by troupe\n", stderr);
        return 2;
    }
    process_prepare();
    int signal_fd = process_catch_signals((int[]){SIGINT, SIGTERM, SIGHUP, 0});
    g_autofree char *name = g_strdup_printf("%.64s-%d", g_get_host_name(), getpid());
    struct worker worker = {.heartbeat = {name, getpid(), strtol(argv[3], NULL, 10)}};

    struct error err;
    g_autoptr(Home) home = home_open(argv[1], &err);
    if (home && settings_read(&worker.settings, &err) == 0) {
        worker.heartbeat.timeout_ms = worker.settings.worker_timeout_ms;
        worker.spawner = spawner_create(home, PRESENCE_FD, on_actor_exit, &worker);
        worker.link = link_open(home, argv[2], true, &err);
    }
    if (worker.link)
        serve(&worker, signal_fd);
    else
        log_line("%s", err.text);
    spawner_destroy(worker.spawner);
    link_close(worker.link);
    return worker.done ? EXIT_SUCCESS : EXIT_FAILURE;
}
