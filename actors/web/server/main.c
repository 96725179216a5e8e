/* troupe-web HOME ADDRESS PUBLIC_URL [FILE]... - the gateway, as `troupe web` and `troupe serve`
 * start it. PUBLIC_URL may be empty. With an empty ADDRESS it is `troupe mcp`. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "actors/web/schedules.h"
#include "actors/web/server/server.h"
#include "actors/web/server/stdio_server.h"
#include "actors/web/startup.h"
#include "common/host/exit_status.h"
#include "common/host/process.h"

#define WAIT_MS_MAX 250
#define OWNER_TOKEN_BYTES_MIN 16

static int complain(int status, const struct error *err)
{
    fprintf(stderr, "troupe: %s\n", err->text);
    return status;
}

/* The limit on wrong tokens is for each address, so it does not protect a short token from a
 * guesser who has many. */
static int check_owner_token(const struct web_address *web_address, struct error *err)
{
    const char *given = g_getenv(TOKEN_VARIABLE);
    bool is_local = web_address->is_loopback && !web_address->public_host;
    if (is_local || !given || !*given || strlen(given) >= OWNER_TOKEN_BYTES_MIN)
        return 0;
    return error_set(err,
                     "other hosts can reach this gateway, so " TOKEN_VARIABLE " needs at least %d "
                     "characters; make one with `openssl rand -hex 32`, or unset it",
                     OWNER_TOKEN_BYTES_MIN);
}

/* Sets the owner's token, and removes it from the environment so that no worker inherits it.
 * Returns it only if it was generated here. Caller frees. */
static char *take_owner_token(struct gateway *gateway)
{
    const char *given = g_getenv(TOKEN_VARIABLE);
    char *made = given && *given ? NULL : token_secret();
    gateway->owner = token_digest(made ? made : given);
    g_unsetenv(TOKEN_VARIABLE);
    return made;
}

/* The token goes in the fragment, which a browser sends to no one. */
static void announce(const struct web_address *web_address, const char *token)
{
    if (!web_address->is_loopback)
        fputs("troupe: this address is not loopback, and tokens reach it unencrypted; put a proxy "
              "with TLS in front\n",
              stderr);
    printf("%s/%s%s\n", web_address->url, token ? "#token=" : "", token ? token : "");
    fflush(stdout);
}

static int serve(struct gateway *gateway, struct web_server *server, struct schedules *schedules,
                 int signal_fd, struct error *err)
{
    while (!process_next_signal(signal_fd)) {
        int wait_ms = WAIT_MS_MAX;
        gateway_pump(gateway);
        if (gateway_is_stopped(gateway))
            break;
        schedules_keep_serving(schedules);
        web_server_pump(server, &wait_ms);
        if (gateway_wait(gateway, signal_fd, web_server_fd(server), wait_ms, err) < 0)
            return -1;
    }
    return 0;
}

static int run(struct gateway *gateway, struct error *err)
{
    int signal_fd = process_catch_signals((const int[]){SIGINT, SIGTERM, SIGHUP, 0});
    bool listens = gateway->web_address.host != NULL;
    int listen_fd = listens ? web_address_listen(&gateway->web_address, err) : -1;
    if (listens && (listen_fd < 0 || check_owner_token(&gateway->web_address, err) < 0))
        return -1;
    g_autofree char *token = take_owner_token(gateway);
    if (gateway_connect(gateway, err) < 0 || startup_check(gateway, err) < 0)
        return -1;
    if (!listens)
        return stdio_server_run(gateway, signal_fd, err);
    /* First, so that a missed tick does not start a run beside the last one. */
    if (startup_resume_runs(gateway, err) < 0)
        return -1;
    g_autoptr(Schedules) schedules = schedules_publish(gateway, err);
    struct web_server *server = schedules ? web_server_open(gateway, listen_fd, err) : NULL;
    if (!server)
        return -1;
    announce(&gateway->web_address, token);
    int status = serve(gateway, server, schedules, signal_fd, err);
    web_server_close(server);
    return status;
}

int main(int argc, char **argv)
{
    process_prepare();
    struct error err = {"this program is started by `troupe web`"};
    if (argc < 4)
        return complain(EXIT_USAGE, &err);
    g_setenv("TROUPE_HOME", argv[1], TRUE);
    struct gateway gateway = {0};
    int status = EXIT_DONE;
    g_autoptr(Arena) arena = arena_create();
    bool listens = *argv[2];
    const char *public_url = *argv[3] ? argv[3] : NULL;
    if ((listens && web_address_parse(&gateway.web_address, argv[2], public_url, &err) < 0) ||
        publications_load(&gateway.publications, argv + 4, listens, arena, &err) < 0)
        status = complain(EXIT_USAGE, &err);
    else if (run(&gateway, &err) < 0)
        status = complain(EXIT_FAILED, &err);
    gateway_clear(&gateway);
    return status;
}
