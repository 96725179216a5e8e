/* fleet.c - `troupe broker`, `troupe worker` and `troupe keys`. */
#include "actors/cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "actors/cli/table.h"
#include "actors/client/blocking.h"
#include "common/base/clock.h"
#include "common/host/process.h"
#include "common/host/settings.h"
#include "common/transport/address.h"

#define TAKE_OVER_TIMEOUT_MS 10000
#define TAKE_OVER_CHECK_MS 2

/* Replaces this process with the program, which gets the lock as PROCESS_FIRST_FD. */
static int exec_program(const char *const *argv, char *const *environment, int lock_fd)
{
    struct error err;
    g_autofree char *program = process_sibling(argv[0]);
    if (dup2(lock_fd, PROCESS_FIRST_FD) >= 0 && fcntl(PROCESS_FIRST_FD, F_SETFD, 0) == 0)
        execve(program, (char *const *)argv, environment);
    error_set_errno(&err, "cannot start %s", program);
    return complain(EXIT_FAILED, "%s", err.text);
}

/* Takes the broker lock. If a broker that was started on demand holds it, that broker is
 * terminated, and its clients reconnect as they would after a crash. */
static int lock_broker(const struct uplink *uplink, struct arena *arena, struct error *err)
{
    int64_t deadline_ms = clock_monotonic_ms() + TAKE_OVER_TIMEOUT_MS;
    struct link *link = NULL;
    int fd;
    for (bool may_wait = true; (fd = home_lock_broker(uplink->home, err)) < 0 && errno == EAGAIN;) {
        error_set(err, "a broker already runs for %s; `troupe stop` ends it", uplink->home->path);
        if (!may_wait || clock_monotonic_ms() > deadline_ms ||
            (!link && !(link = link_open(uplink, id_random().text, false, err))))
            break;
        poll_wait(&(struct poll_item){link_socket(link)}, 1, TAKE_OVER_CHECK_MS);
        for (struct msg msg; link_read(link, &msg, arena);) {
            if (msg.type == MSG_WELCOME)
                link_request(link, (struct msg){.type = MSG_STATUS});
            else if (msg.type == MSG_STATE && msg.state.on_demand)
                kill((pid_t)msg.state.broker_pid, SIGTERM);
            else
                may_wait = false;
        }
    }
    link_close(link);
    return fd;
}

/* The store's address is kept in a file, so that no later command on this host opens the wrong
 * journal, and no password shows in the list of processes. */
static int save_store_address(const struct home *home, const char *store, struct error *err)
{
    g_autofree char *path = g_build_filename(home->path, HOME_STORE, NULL);
    g_autoptr(GError) problem = NULL;
    if (g_str_equal(store, "sqlite"))
        return unlink(path) < 0 && errno != ENOENT ? error_set_errno(err, "%s", path) : 0;
    if (g_file_set_contents_full(path, store, -1,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
                                 &problem))
        return 0;
    return error_set(err, "%s", problem->message);
}

int cli_broker(const struct options *options, struct arena *arena)
{
    struct error err;
    g_autofree char *endpoint =
        options->listen ? address_endpoint(options->listen, false, &err) : NULL;
    if (options->listen && !endpoint)
        return complain(EXIT_USAGE, "--listen: %s", err.text);
    if (options->store &&
        !g_regex_match_simple("^(sqlite\\z|postgres(ql)?://)", options->store, 0, 0))
        return complain(EXIT_USAGE, "--store takes a postgresql:// URL, or the word sqlite");
    g_autoptr(Uplink) uplink = uplink_open(NULL, &err);
    int lock_fd = uplink ? lock_broker(uplink, arena, &err) : -1;
    if (lock_fd < 0 ||
        (options->store && save_store_address(uplink->home, options->store, &err) < 0))
        return complain(EXIT_FAILED, "%s", err.text);
    g_auto(GStrv) environment = settings_environment();
    return exec_program(
        (const char *[]){"troupe-broker", uplink->home->path, options->listen, NULL}, environment,
        lock_fd);
}

int cli_worker(const struct options *options, struct arena *arena)
{
    if (options->is_private)
        return cli_private_worker(options, arena);
    struct error err;
    const char *given = options->workspace ? options->workspace : ".";
    g_autofree char *workspace = realpath(given, NULL);
    if (!workspace || !g_file_test(workspace, G_FILE_TEST_IS_DIR) ||
        !g_utf8_validate(workspace, -1, NULL))
        return complain(EXIT_USAGE, "the workspace %s is not a directory with a UTF-8 path", given);
    EACH (tag, options->tags)
        if (!g_utf8_validate(*tag, -1, NULL))
            return complain(EXIT_USAGE, "--tag is not UTF-8 text");
    if (!uplink_is_to_fleet())
        g_setenv(BROKER_VARIABLE, BROKER_LOCAL, TRUE);
    g_autoptr(Uplink) uplink = uplink_open(NULL, &err);
    if (!uplink)
        return complain(EXIT_USAGE, "%s", err.text);
    /* The worker's spawner starts in another directory, so the key's path must be absolute. */
    if (uplink->key_path)
        g_setenv(KEY_VARIABLE, uplink->key_path, TRUE);
    struct id id = id_random();
    int lock_fd = home_lock_peer(uplink->home, id.text, &err);
    if (lock_fd < 0)
        return complain(EXIT_FAILED, "%s", err.text);

    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    table_add(argv, "troupe-worker", uplink->home->path, id.text,
              arena_printf(arena, "%" PRId64, options->slots ? options->slots : WORKER_SLOTS_USUAL),
              options->name ? options->name : "", workspace,
              options->workspace_id ? options->workspace_id
                                    : arena_printf(arena, "%s:%s", g_get_host_name(), workspace));
    EACH (tag, options->tags)
        g_ptr_array_add(argv, (char *)*tag);
    g_ptr_array_add(argv, NULL);
    return exec_program((const char **)argv->pdata, environ, lock_fd);
}

static int read_key_request(const struct options *options, const struct curve_keys *made,
                            struct msg *request, struct error *err)
{
    const char *verb = options->operands.items[0];
    const char *name = options->operands.count > 1 ? options->operands.items[1] : NULL;
    enum peer_role role = PEER_OWNER;
    for (enum peer_role each = PEER_OWNER + 1; peer_role_names[each]; each++)
        if (g_strcmp0(peer_role_names[each], options->role) == 0)
            role = each;
    if (name && !g_utf8_validate(name, -1, NULL))
        return error_set(err, "the name is not UTF-8 text");
    if (g_str_equal(verb, "add") && name && !role)
        return error_set(err, "give --role worker, operator, approver or observer");
    if (g_str_equal(verb, "add") && name)
        *request = (struct msg){.type = MSG_KEY_ADD, .key_add = {name, role, made->public.text}};
    else if (g_str_equal(verb, "revoke") && name && !options->role)
        *request = (struct msg){.type = MSG_KEY_REVOKE, .key_revoke = {name}};
    else if (g_str_equal(verb, "list") && !name && !options->role)
        *request = (struct msg){.type = MSG_KEY_LIST};
    else
        return error_set(err, "usage: troupe keys add NAME --role ROLE, list or revoke NAME");
    return 0;
}

int cli_keys(const struct options *options, struct arena *arena)
{
    struct error err;
    struct curve_keys made = curve_make_keys();
    struct msg request = {0};
    struct msg answer;
    if (read_key_request(options, &made, &request, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    g_autoptr(Client) client = client_open(0, &err);
    if (!client || client_ask(client, request, &answer, arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    if (request.type == MSG_KEY_ADD) {
        struct stat status;
        /* The output is a secret, and a shell redirection may have made its file readable by
         * others. */
        if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode))
            fchmod(STDOUT_FILENO, 0600);
        g_strlcpy(made.server.text, answer.keys.broker_key, sizeof made.server.text);
        g_autofree char *text =
            curve_format_key_file(request.key_add.name, options->role, &made, &err);
        if (!text)
            return complain(EXIT_FAILED, "%s", err.text);
        print(stdout, PLAIN, "%s", text);
    } else if (options->json) {
        print_json_list(key_row_shape(), answer.keys.keys.items, answer.keys.keys.count);
    } else {
        table_print_keys(answer.keys.keys, arena);
    }
    return EXIT_DONE;
}
