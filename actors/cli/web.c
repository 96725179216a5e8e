/* web.c - `troupe web`, `troupe serve`, `troupe mcp` and `troupe tokens`. */
#include "actors/cli/commands.h"

#include <string.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "actors/cli/table.h"
#include "actors/client/web_access.h"
#include "common/host/process.h"

/* With an empty address, the gateway serves MCP on standard input. */
static int exec_gateway(const char *address, const struct options *options, struct arena *arena)
{
    struct error err;
    g_autofree char *home = home_path();
    g_autofree char *program = process_sibling("troupe-web");
    const char *first[] = {"troupe-web", home, address,
                           options->public_url ? options->public_url : ""};
    const char **argv =
        arena_new(arena, const char *, G_N_ELEMENTS(first) + options->operands.count + 1);
    const char **next = mempcpy(argv, first, sizeof first);
    EACH (file, options->operands)
        *next++ = *file;
    execv(program, (char *const *)argv);
    error_set_errno(&err, "cannot start %s", program);
    return complain(EXIT_FAILED, "%s", err.text);
}

int cli_web(const struct options *options, struct arena *arena)
{
    return exec_gateway(options->listen ? options->listen : WEB_ADDRESS_DEFAULT, options, arena);
}

int cli_mcp(const struct options *options, struct arena *arena)
{
    return exec_gateway("", options, arena);
}

static int add_token(const struct home *home, const char *name, const char *role_name)
{
    struct error err;
    enum peer_role role = PEER_OPERATOR;
    while (peer_role_names[role] && g_strcmp0(peer_role_names[role], role_name) != 0)
        role++;
    if (!peer_role_names[role])
        return complain(EXIT_USAGE, "give --role operator, approver, observer or caller");
    g_autofree char *token = tokens_add(home, name, role, &err);
    if (!token)
        return complain(EXIT_FAILED, "%s", err.text);
    print(stdout, PLAIN, "%s\n", token);
    return EXIT_DONE;
}

static int list_tokens(const struct home *home, bool as_json, struct arena *arena)
{
    struct key_row_list tokens = tokens_list(home, arena);
    if (as_json)
        print_json_list(key_row_shape(), tokens.items, tokens.count);
    else
        table_print_keys(tokens, arena);
    return EXIT_DONE;
}

int cli_tokens(const struct options *options, struct arena *arena)
{
    struct error err;
    const char *verb = options->operands.items[0];
    const char *name = options->operands.count > 1 ? options->operands.items[1] : NULL;
    if (name && token_check_name(name, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    g_autoptr(Home) home = home_open(NULL, &err);
    if (!home)
        return complain(EXIT_FAILED, "%s", err.text);
    if (g_str_equal(verb, "add") && name)
        return add_token(home, name, options->role);
    if (g_str_equal(verb, "list") && !name && !options->role)
        return list_tokens(home, options->json, arena);
    if (!g_str_equal(verb, "revoke") || !name || options->role)
        return complain(EXIT_USAGE,
                        "usage: troupe tokens add NAME --role ROLE, list or revoke NAME");
    return tokens_revoke(home, name, &err) < 0 ? complain(EXIT_FAILED, "%s", err.text) : EXIT_DONE;
}
