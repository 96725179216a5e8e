/* worker_private.c - `troupe worker --private`: a private worker for a client in another language.
 * docs/protocol.md has the contract. */
#include "actors/cli/commands.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "actors/client/client.h"

#define LINE_BYTES_MAX 32

static enum tenure await_parting(const struct private_worker *worker)
{
    struct pollfd watches[] = {{STDIN_FILENO, POLLIN}, {worker->fd, POLLIN}};
    char line[LINE_BYTES_MAX];
    if (TEMP_FAILURE_RETRY(poll(watches, G_N_ELEMENTS(watches), -1)) < 0 || watches[1].revents ||
        !fgets(line, sizeof line, stdin))
        return TENURE_OWNED;
    g_strchomp(line);
    if (g_str_equal(line, tenure_names[TENURE_DETACHED]))
        return TENURE_DETACHED;
    return g_str_equal(line, tenure_names[TENURE_DRAINING]) ? TENURE_DRAINING : TENURE_OWNED;
}

int cli_private_worker(const struct options *options, UNUSED struct arena *arena)
{
    if (uplink_is_to_fleet() || options->name || options->tags.count || options->workspace ||
        options->workspace_id)
        return complain(EXIT_USAGE, "a private worker is of no fleet, and takes only --slots");
    struct error err;
    g_autoptr(Client) client =
        client_open(options->slots ? options->slots : WORKER_SLOTS_USUAL, &err);
    if (!client)
        return complain(EXIT_FAILED, "%s", err.text);
    puts(client->worker->id.text);
    fflush(stdout);
    enum tenure tenure = await_parting(client->worker);
    if (tenure && private_worker_release(client->worker, tenure, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    return EXIT_DONE;
}
