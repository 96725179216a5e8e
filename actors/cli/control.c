/* control.c - `troupe interrupt`, `cancel`, `stop` and `broker`. */
#include "actors/cli/commands.h"

#include <unistd.h>

#include "actors/cli/client.h"
#include "actors/cli/describe.h"
#include "actors/cli/print.h"
#include "common/clock.h"
#include "common/process.h"
#include "common/settings.h"

#define STOP_TIMEOUT_MS 60000
#define STOP_CHECK_MS 5

/* Returns once the run has stopped, so that a script's next command finds it so. */
static int stop_run(const char *prefix, enum msg_type how, enum run_status wanted,
                    struct arena *arena)
{
    struct error err;
    struct msg answer;
    g_autoptr(Client) client = client_open(0, &err);
    const char *run = client ? client_find_run(client, prefix, arena, &err) : NULL;
    const struct result *result = NULL;
    if (run && client_ask(client, (struct msg){.type = how, .run = run}, &answer, arena, &err) == 0)
        result =
            client_result(client, run, (struct msg_show){.wait = true, .brief = true}, arena, &err);
    if (!result)
        return complain(EXIT_FAILED, "%s", err.text);
    const char *status = describe_status(result->status, result->reason, arena);
    if (result->status != wanted)
        return complain(EXIT_FAILED, "run %s has already ended: it is %s", run, status);
    print(stderr, PLAIN, "run %s is %s\n", run, status);
    return EXIT_DONE;
}

int cli_interrupt(const struct options *options, struct arena *arena)
{
    return stop_run(options->operands.items[0], MSG_INTERRUPT, RUN_PAUSED, arena);
}

int cli_cancel(const struct options *options, struct arena *arena)
{
    return stop_run(options->operands.items[0], MSG_CANCEL, RUN_CANCELLED, arena);
}

int cli_stop(UNUSED const struct options *options, struct arena *arena)
{
    struct error err;
    g_autoptr(Home) home = home_open(NULL, &err);
    if (home && !home_has_broker(home))
        return EXIT_DONE;
    /* Unlike every other command, this one must not start a broker when it sees none. */
    struct link *link = home ? link_open(home, id_random().text, false, &err) : NULL;
    if (!link)
        return complain(EXIT_FAILED, "%s", err.text);
    int64_t deadline_ms = clock_monotonic_ms() + STOP_TIMEOUT_MS;
    link_request(link, (struct msg){.type = MSG_STOP});
    int welcomes = 0;
    /* A second welcome is from a successor, which another command has started. */
    while (welcomes < 2 && home_has_broker(home) && clock_monotonic_ms() < deadline_ms) {
        wire_wait(&(struct wire_watch){link_wire(link)}, 1, STOP_CHECK_MS);
        for (struct msg msg; link_read(link, &msg, arena);)
            welcomes += msg.type == MSG_WELCOME;
    }
    link_close(link);
    if (clock_monotonic_ms() >= deadline_ms)
        return complain(EXIT_FAILED, "the broker does not stop; see %s/" HOME_LOG, home->path);
    return EXIT_DONE;
}

int cli_broker(UNUSED const struct options *options, UNUSED struct arena *arena)
{
    struct error err;
    g_autoptr(Home) home = home_open(NULL, &err);
    if (home) {
        g_autofree char *program = process_sibling("troupe-broker");
        g_auto(GStrv) environment = settings_environment();
        execve(program, (char *[]){program, home->path, NULL}, environment);
        error_set_errno(&err, "cannot start %s", program);
    }
    return complain(EXIT_FAILED, "%s", err.text);
}
