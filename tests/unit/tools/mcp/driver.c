/* driver.c - lets the end-to-end tests use the MCP client with no model in between.
 *
 *     mcp-driver GUARDIAN TIMEOUT_MS TURN_MS (URL | PROGRAM [ARGUMENT...])
 *
 * It prints the tools or the error as a line of JSON. Then for each line {"tool", "arguments"} on
 * standard input it prints the result. Input that arrives during a wait makes the wait hook give
 * up. The variable MCP_TEST_KEY is a secret, which the server is given. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "actors/net/http.h"
#include "actors/tools/mcp/mcp.h"
#include "common/base/clock.h"
#include "common/base/loose_json.h"

enum argument { GUARDIAN = 1, TIMEOUT_MS, TURN_MS, SERVER };

static bool has_no_input(UNUSED void *context, UNUSED int *wait_ms)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) == 0;
}

static void print(json_t *owned)
{
    json_dumpf(owned, stdout, JSON_COMPACT);
    puts("");
    fflush(stdout);
    json_decref(owned);
}

static void print_tools(const struct mcp *mcp)
{
    json_t *tools = json_object();
    struct mcp_tool_list list = mcp_tools(mcp);
    EACH (tool, list)
        json_object_set_new(tools, tool->offered_name, loose_parse_object(tool->parameters));
    print(json_pack("{s:o}", "tools", tools));
}

static void call(struct mcp *mcp, const char *line)
{
    static const char *const ends[] = {[TOOL_SUCCEEDED] = "succeeded",
                                       [TOOL_FAILED] = "failed",
                                       [TOOL_ABANDONED] = "abandoned",
                                       [TOOL_UNKNOWN] = "unknown"};
    json_auto_t *order = loose_parse_object(line);
    g_autoptr(Arena) arena = arena_create();
    struct mcp_tool_list list = mcp_tools(mcp);
    EACH (tool, list) {
        if (!member_is(order, "tool", tool->name))
            continue;
        struct tool_result result = mcp_call(mcp, tool, member(order, "arguments"), arena);
        print(json_pack("[s, s]", ends[result.end], result.text));
        return;
    }
    if (order)
        g_error("the server has no tool %s", member_text(order, "tool"));
}

int main(int argc, const char **argv)
{
    struct error err;
    if (argc <= SERVER || http_global_init(&err) < 0)
        return EXIT_FAILURE;
    const char *key = "MCP_TEST_KEY";
    struct secrets *secrets = secrets_create((struct texts){&key, 1});
    struct tool_context tool_context = {
        .secrets = secrets,
        .wait_hook = &(struct wait_hook){STDIN_FILENO, has_no_input},
        .deadline_ms = clock_monotonic_ms() + strtol(argv[TURN_MS], NULL, 10),
    };
    struct tool server = {
        .name = "s",
        .url = g_str_has_prefix(argv[SERVER], "http") ? argv[SERVER] : NULL,
        .headers_env = {&(struct header_env){"X-Key", key}, 1},
        .timeout_ms = strtol(argv[TIMEOUT_MS], NULL, 10),
    };
    struct child_spec spec = {
        argv[GUARDIAN], {argv + SERVER, (size_t)argc - SERVER}, .env = {&key, 1}, .keep_fd = -1};

    struct mcp *mcp = mcp_open(&tool_context, &server, server.url ? NULL : &spec, &err);
    if (mcp)
        print_tools(mcp);
    else
        print(json_pack("{s:s}", "error", err.text));
    char *line = NULL;
    for (size_t size = 0; mcp && getline(&line, &size, stdin) > 0;)
        call(mcp, line);
    free(line);
    mcp_close(mcp);
    secrets_destroy(secrets);
    return EXIT_SUCCESS;
}
