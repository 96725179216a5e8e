/* troupe-broker - the one owner of a state directory.
 *
 * usage: troupe-broker HOME --on-demand | troupe-broker HOME [ADDRESS]
 * Its first extra descriptor holds the broker's lock. With --on-demand it was started by a client,
 * and exits when unused. It then has a second descriptor, a pipe, on which it writes a NUL once it
 * is serving, or else the reason why it cannot. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/server/descriptors.h"
#include "broker/server/keys.h"
#include "broker/server/server.h"
#include "broker/server/standby.h"
#include "common/host/process.h"
#include "common/host/settings.h"

#define STEP_DOWN_MS 1000
#define READY_FD (PROCESS_FIRST_FD + 1)

struct broker {
    struct home *home;
    char *own_journal, *location;
    struct server_settings settings;
    struct error out_of_space;
    int signal_fd;
};

static int configure(struct broker *broker, const char *path, struct error *err)
{
    struct settings settings;
    if (settings_read(&settings, err) < 0 || !(broker->home = home_open(path, err)))
        return -1;
    g_autofree char *pointer = g_build_filename(broker->home->path, HOME_STORE, NULL);
    g_autoptr(GError) problem = NULL;
    broker->own_journal = g_build_filename(broker->home->path, HOME_JOURNAL, NULL);
    if (!g_file_get_contents(pointer, &broker->location, NULL, &problem)) {
        if (problem->code != G_FILE_ERROR_NOENT)
            return error_set(err, "%s", problem->message);
        broker->location = g_strdup(broker->own_journal);
    }
    g_strstrip(broker->location);
    broker->settings.has_successor = store_is_shared(broker->location);
    broker->settings.worker_timeout_ms = settings.worker_timeout_ms;
    return descriptors_claim(&broker->settings.actors_max, err);
}

/* So that runs can still be looked at and pruned. `err` comes with the reason. */
static struct server *start_out_of_space(struct broker *broker, struct error *err)
{
    broker->out_of_space = *err;
    /* This is for the terminal or the log of `troupe broker`. Clients word their own remedy. */
    error_set(err, "%s; `troupe prune` deletes finished runs to make room", err->text);
    broker->settings.out_of_space = broker->out_of_space.text;
    struct store *store = store_open_full(broker->location, err);
    return store ? server_create(broker->home, store, &broker->settings, err) : NULL;
}

static struct server *start(struct broker *broker, struct error *err)
{
    enum store_fault fault;
    struct store *store =
        broker->settings.exit_when_unused
            ? store_open(broker->location, &fault, err)
            : standby_open_store(broker->home, broker->location, broker->signal_fd, &fault, err);
    if (!store)
        return fault == STORE_FAULT_FULL ? start_out_of_space(broker, err) : NULL;
    /* So that keys can be added before the fleet's broker is first started. */
    if (store_is_shared(broker->location))
        keys_inherit(store, broker->own_journal);
    return server_create(broker->home, store, &broker->settings, err);
}

/* Takes the server. */
static int run(struct broker *broker, struct server *server, struct error *err)
{
    int status = server_run(server, broker->signal_fd, err);
    bool is_full = server_ran_out_of_space(server);
    server_destroy(server);
    if (is_full && (server = start_out_of_space(broker, err))) {
        server_run(server, broker->signal_fd, err);
        server_destroy(server);
    }
    return broker->settings.out_of_space ? -1 : status;
}

static int serve_on_demand(struct broker *broker, const char *path, struct error *err)
{
    struct server *server = configure(broker, path, err) == 0 ? start(broker, err) : NULL;
    dprintf(READY_FD, "%s%c", server ? "" : err->text, '\0');
    close(READY_FD);
    return server ? run(broker, server, err) : -1;
}

/* A broker that loses its PostgreSQL journal becomes a standby, and waits to get it back. */
static int serve(struct broker *broker, const char *path, struct error *err)
{
    if (configure(broker, path, err) < 0)
        return -1;
    for (;;) {
        struct server *server = start(broker, err);
        if (!server)
            return *err->text ? -1 : 0;
        if (broker->settings.listen)
            log_line("active, and listening on %s", broker->settings.listen);
        int status = run(broker, server, err);
        if (status == 0 || !broker->settings.has_successor || home_check(broker->home, err) < 0)
            return status;
        log_line("stepping down: %s", err->text);
        /* Time for a standby to take over, if the fault is this host's. */
        poll(&(struct pollfd){.fd = broker->signal_fd, .events = POLLIN}, 1, STEP_DOWN_MS);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fputs("troupe-broker is started by troupe; see `troupe broker --help`\n", stderr);
        return 2;
    }
    process_prepare();
    umask(077);
    bool on_demand = argc == 3 && strcmp(argv[2], "--on-demand") == 0;
    struct broker broker = {
        .settings = {.exit_when_unused = on_demand, .listen = on_demand ? NULL : argv[2]},
        .signal_fd = process_catch_signals((int[]){SIGINT, SIGTERM, SIGHUP, 0})};
    struct error err;
    bool failed = (on_demand ? serve_on_demand : serve)(&broker, argv[1], &err) < 0;
    if (failed)
        log_line("%s", err.text);
    home_close(broker.home);
    g_free(broker.own_journal);
    g_free(broker.location);
    return failed;
}
