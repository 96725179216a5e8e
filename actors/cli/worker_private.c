/* worker_private.c - `troupe worker --private`: a private worker for a client in another language.
 * docs/protocol.md has the contract. */
#include "actors/cli/commands.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "actors/client/client.h"
#include "common/host/settings.h"

#define LINE_BYTES_MAX 32

static enum exit_policy read_exit_policy(const struct private_worker *worker)
{
    struct pollfd watches[] = {{STDIN_FILENO, POLLIN}, {worker->fd, POLLIN}};
    char line[LINE_BYTES_MAX];
    if (TEMP_FAILURE_RETRY(poll(watches, G_N_ELEMENTS(watches), -1)) < 0 || watches[1].revents ||
        !fgets(line, sizeof line, stdin))
        return EXIT_POLICY_OWNED;
    g_strchomp(line);
    if (g_str_equal(line, exit_policy_names[EXIT_POLICY_DETACHED]))
        return EXIT_POLICY_DETACHED;
    return g_str_equal(line, exit_policy_names[EXIT_POLICY_DRAINING]) ? EXIT_POLICY_DRAINING
                                                                      : EXIT_POLICY_OWNED;
}

int cli_private_worker(const struct options *options, struct arena *arena)
{
    if (uplink_is_to_fleet() || options->name || options->tags.count || options->workspace ||
        options->workspace_id)
        return complain(EXIT_USAGE, "a private worker is of no fleet, and takes only --slots");
    struct error err;
    if (options->slots)
        g_setenv(SLOTS_VARIABLE, arena_printf(arena, "%" G_GINT64_FORMAT, options->slots), TRUE);
    g_autoptr(Client) client = client_open(WORKER_SLOTS_USUAL, &err);
    if (!client)
        return complain(EXIT_FAILED, "%s", err.text);
    puts(client->worker->id.text);
    fflush(stdout);
    enum exit_policy exit_policy = read_exit_policy(client->worker);
    if (exit_policy && private_worker_release(client->worker, exit_policy, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    return EXIT_DONE;
}
