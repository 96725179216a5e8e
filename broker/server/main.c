/* troupe-broker - the one owner of a state directory.
 *
 * usage: troupe-broker HOME [--on-demand]
 * With --on-demand it was started by a client, which hands it the broker's lock and a pipe. It
 * closes the pipe once it serves, or writes there why it cannot; and it exits when unused. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/server/descriptors.h"
#include "broker/server/server.h"
#include "common/process.h"
#include "common/settings.h"

#define READY_FD (PROCESS_FIRST_FD + 1)

static struct server *start(const struct home *home, bool on_demand, struct error *err)
{
    struct settings settings;
    size_t actors_max;
    if (settings_read(&settings, err) < 0 || descriptors_claim(&actors_max, err) < 0)
        return NULL;
    if (!on_demand && home_lock_broker(home, err) < 0) {
        if (errno == EAGAIN)
            error_set(err, "a broker already runs for %s; `troupe stop` ends it", home->path);
        return NULL;
    }
    return server_create(home,
                         &(struct server_settings){.exit_when_unused = on_demand,
                                                   .worker_timeout_ms = settings.worker_timeout_ms,
                                                   .actors_max = actors_max},
                         err);
}

int main(int argc, char **argv)
{
    bool on_demand = argc == 3 && strcmp(argv[2], "--on-demand") == 0;
    if (argc != 2 && !on_demand) {
        fputs("troupe-broker is started by troupe; see `troupe broker --help`\n", stderr);
        return 2;
    }
    process_prepare();
    umask(077);
    int signal_fd = process_catch_signals((int[]){SIGINT, SIGTERM, SIGHUP, 0});

    struct error err;
    g_autoptr(Home) home = home_open(argv[1], &err);
    struct server *server = home ? start(home, on_demand, &err) : NULL;
    if (on_demand && !server)
        dprintf(READY_FD, "%s", err.text);
    if (on_demand)
        close(READY_FD);
    bool failed = !server || server_run(server, signal_fd, &err) < 0;
    if (failed)
        log_line("%s", err.text);
    server_destroy(server);
    return failed;
}
