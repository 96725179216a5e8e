#include "actors/loader/runners.h"

#include <string.h>

#include "actors/loader/command_line.h"
#include "common/base/each.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/gate.h"

/* They run code from the workspace: a build script, tests, a plugin or a settings file. */
#define RUNNERS                                                                                    \
    " make gmake bmake cmake ctest ninja meson scons bazel bazelisk buck just task mage rake "     \
    "configure autoreconf xmake cargo cargo-nextest go gotestsum golangci-lint zig swift dotnet "  \
    "msbuild mvn mvnw gradle gradlew ant sbt lein mix rebar stack cabal dune dart flutter "        \
    "pytest py.test tox nox nosetests behave invoke pre-commit pylint mypy flake8 sphinx-build "   \
    "mkdocs pip setup.py manage.py django-admin npm yarn pnpm bun deno jest vitest mocha ava tap " \
    "karma playwright cypress eslint prettier tsc webpack vite rollup gulp grunt turbo nx lerna "  \
    "bundle rspec rails rubocop cucumber composer phpunit pest artisan prove bats busted "
/* For `python -m`, beside the runners. */
#define RUNNER_MODULES " unittest doctest nose build coverage sphinx django "
/* They run a later word with the packages of the workspace's project. */
#define PROJECT_LAUNCHERS " npx pnpx bunx uv poetry pipenv pdm hatch rye pixi coverage "
/* They run a later word. */
#define WRAPPERS                                                                                   \
    " env timeout nice ionice nohup setsid stdbuf time exec command eval xargs find flock sudo "   \
    "taskset chrt xvfb-run valgrind strace busybox uvx pipx conda mamba micromamba mise asdf "     \
    "pyenv rbenv rustup direnv dotenv cross-env corepack if then else elif while until do ! { "
#define SCRIPT_INTERPRETERS " python pypy node nodejs ruby php "

struct search {
    bool launchers_count;
    bool found;
    int nesting;
};

/* The program's name may be followed by a version, as in `npx jest@29`. */
static bool is_runner(const char *word)
{
    g_autofree char *program = g_strndup(word, strcspn(word, "@"));
    return is_program_among(RUNNERS, program);
}

/* `words` follows an interpreter, as in `python -m pytest`, `node --test` and `php artisan`. */
static bool interpreter_starts_runner(struct texts words)
{
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        const char *before = i ? words.items[i - 1] : "";
        if (g_str_has_prefix(word, "-m") || strcmp(before, "-m") == 0) {
            const char *module = word + (g_str_has_prefix(word, "-m") ? 2 : 0);
            if (*module)
                return is_among(RUNNER_MODULES PROJECT_LAUNCHERS, module) || is_runner(module);
        } else if (strcmp(word, "--test") == 0 || is_runner(word)) {
            return true;
        } else if (*word != '-' && *before != '-') {
            return false;
        }
    }
    return false;
}

static void search_command(void *context, struct texts words)
{
    struct search *search = context;
    /* After a wrapper, any word may be the program: its own options are not known. */
    bool wrapped = false, in_shell = false;
    for (size_t i = 0; i < words.count && !search->found; i++) {
        const char *word = words.items[i];
        bool is_launcher = is_program_among(PROJECT_LAUNCHERS, word);
        if (in_shell ? is_shell_text_option(words.items[i - 1]) : wrapped && strchr(word, ' '))
            shell_text_visit(word, &search->nesting, search_command, search);
        else if (is_runner(word) || (is_launcher && search->launchers_count))
            search->found = true;
        else if (is_shell(word))
            in_shell = true;
        else if (is_program_among(SCRIPT_INTERPRETERS, word))
            search->found =
                interpreter_starts_runner((struct texts){words.items + i + 1, words.count - i - 1});
        else if (is_launcher || is_program_among(WRAPPERS, word))
            wrapped = true;
        if (!wrapped && !in_shell && !strchr(word, '='))
            return;
    }
}

bool starts_runner(struct texts argv)
{
    struct search search = {0};
    search_command(&search, argv);
    return search.found;
}

static bool lets_write(const struct sandbox *sandbox)
{
    return !sandbox || !sandbox->read_only || sandbox->write.count > 0;
}

/* What a local MCP server's tools do is not known until it runs. */
static bool tool_can_write(const struct agent *agent, const struct tool *tool)
{
    if (tool->kind == TOOL_MCP)
        return tool->command && lets_write(tool->command->sandbox);
    return tool_has_trait(tool, TOOL_WRITES) && lets_write(agent->sandbox) &&
           gate_of(agent, &(struct action){.tool = tool->name, .source = tool->name}) != GATE_DENY;
}

static bool some_model_can_write(GTree *agents)
{
    for (GTreeNode *at = g_tree_node_first(agents); at; at = g_tree_node_next(at)) {
        const struct agent *agent = g_tree_node_value(at);
        if (agent->claude_code && lets_write(agent->command->sandbox))
            return true;
        EACH (tool, agent->tools)
            if (tool_can_write(agent, tool))
                return true;
    }
    return false;
}

static void confine_if_runner(const struct node *node, const struct command *command,
                              bool launchers_count)
{
    static const struct sandbox defaults = {0};
    if (!command || node_member(node, "sandbox"))
        return;
    struct search search = {launchers_count};
    search_command(&search, command->argv);
    /* The loader owns the command, and every agent with this tool points to it. */
    if (search.found)
        ((struct command *)command)->sandbox = &defaults;
}

static void confine_in_file(struct loader *loader)
{
    const struct node *tools = node_member(loader->root, "tools");
    EACH (node, node_member(loader->root, "agents")->children) {
        const struct agent *agent = g_tree_lookup(loader->agents, node->key);
        if (!agent->claude_code)
            confine_if_runner(node, agent->command, true);
    }
    if (!tools)
        return;
    /* `npx` and `uv run` are how MCP servers are fetched, which takes the network. */
    EACH (node, tools->children) {
        const struct tool *tool = g_tree_lookup(loader->tools, node->key);
        confine_if_runner(node, tool->command, tool->kind != TOOL_MCP);
    }
}

void runners_confine(struct loader *loader)
{
    bool can_write = false;
    EACH_IN (struct loader, file, loader->files)
        can_write |= some_model_can_write(file->agents);
    EACH_IN (struct loader, file, loader->files)
        if (can_write)
            confine_in_file(file);
}
