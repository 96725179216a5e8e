#include "actors/isolation/git_script.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/each.h"
#include "common/base/text.h"

#define SCRIPT_TIMEOUT "600s"
#define TIMED_OUT_STATUS 124

static const char preamble[] =
    "set -eo pipefail\n"
    "git() {\n"
    "  command git --no-optional-locks -c core.hooksPath=/dev/null -c core.fsmonitor=false \\\n"
    "    -c safe.bareRepository=explicit -c core.quotePath=false -c core.looseCompression=1 "
    "\"$@\"\n"
    "}\n"
    "use_git_folder() {\n"
    "  if [ ! -e \"$1/info/attributes\" ]; then\n"
    "    git init -q --bare --template= \"$1\"; mkdir -p \"$1/info\"\n"
    "    echo '* -text -filter -ident -working-tree-encoding !eol !diff' >\"$1/info/attributes\"\n"
    "  fi\n"
    "  export GIT_DIR=$1 GIT_WORK_TREE=$2\n"
    "}\n";

struct setup {
    const struct git_script *script;
    int streams[3];
};

/* `timeout` passes the signal on to all of the script's processes. */
static void prepare_child(void *context)
{
    const struct setup *setup = context;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    setsid();
    if (!setup->script->outlives_caller)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    else if (setup->script->keep_fd >= 0)
        fcntl(setup->script->keep_fd, F_SETFD, 0);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(setup->streams[fd], fd);
}

static struct bytes read_all(int fd, struct arena *arena)
{
    size_t size = (size_t)MAX(lseek(fd, 0, SEEK_END), 0);
    char *data = arena_new(arena, char, size + 1);
    ssize_t got = pread(fd, data, size, 0);
    return (struct bytes){data, (size_t)MAX(got, 0)};
}

static int spawn(struct setup *setup, struct arena *arena, struct error *err)
{
    const struct git_script *script = setup->script;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "timeout", SCRIPT_TIMEOUT, "bash", "-c",
                            arena_printf(arena, "%s%s", preamble, script->text), "troupe", NULL);
    EACH (argument, script->arguments)
        g_strv_builder_add(builder, *argument);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    /* PATH is not the user's, since a model may be able to write there. */
    const char *env[] = {"PATH=/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin",
                         arena_printf(arena, "HOME=%s", g_get_home_dir()),
                         arena_printf(arena, "XDG_CONFIG_HOME=%s", g_get_user_config_dir()),
                         arena_printf(arena, "TMPDIR=%s", g_get_tmp_dir()), NULL};
    g_autoptr(GError) problem = NULL;
    int status;
    if (!g_spawn_sync(script->directory, argv, (char **)env, G_SPAWN_SEARCH_PATH_FROM_ENVP,
                      prepare_child, setup, NULL, NULL, &status, &problem))
        return error_set(err, "%s", problem->message);
    if (status == 0)
        return 0;
    if (status == W_EXITCODE(TIMED_OUT_STATUS, 0))
        return error_set(err, "git took more than " SCRIPT_TIMEOUT);
    struct bytes said = read_all(setup->streams[STDERR_FILENO], arena);
    g_autofree char *text = g_strstrip(text_from_bytes(said.data, said.size));
    g_auto(GStrv) lines = g_strsplit(*text ? text : "git was stopped", "\n", -1);
    return error_set(err, "%s", (char *)arena_adopt(arena, g_strjoinv("; ", lines)));
}

int git_script_run(const struct git_script *script, struct bytes *output, struct arena *arena,
                   struct error *err)
{
    struct setup setup = {script};
    bool is_ready = true;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        is_ready &= (setup.streams[fd] = memfd_create("git", MFD_CLOEXEC)) >= 0;
    is_ready = is_ready && (!script->input.size ||
                            pwrite(setup.streams[STDIN_FILENO], script->input.data,
                                   script->input.size, 0) == (ssize_t)script->input.size);
    int status = is_ready ? spawn(&setup, arena, err) : error_set_errno(err, "cannot start git");
    if (status == 0 && output)
        *output = read_all(setup.streams[STDOUT_FILENO], arena);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(setup.streams[fd]);
    return status;
}

struct texts git_split_output(struct bytes output, struct arena *arena)
{
    GPtrArray *items = g_ptr_array_new();
    const char *start = output.data;
    for (const char *at = start; at < start + output.size; at += strlen(at) + 1)
        g_ptr_array_add(items, (void *)at);
    size_t count = items->len;
    return (struct texts){arena_adopt(arena, g_ptr_array_free(items, FALSE)), count};
}
