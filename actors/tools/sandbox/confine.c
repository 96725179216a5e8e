#include "actors/tools/sandbox/confine.h"

#include <string.h>
#include <unistd.h>

#include "actors/tools/sandbox/bubblewrap.h"
#include "actors/tools/sandbox/credentials.h"
#include "actors/tools/sandbox/launcher.h"
#include "actors/tools/sandbox/mounts.h"
#include "actors/tools/sandbox/new_repositories.h"
#include "actors/tools/sandbox/resource_limits.h"
#include "actors/tools/sandbox/system.h"
#include "actors/tools/sandbox/turn_tmp.h"
#include "common/base/each.h"

/* `pyenv activate`, `pyenv shell` and their kin set these and leave PATH alone. */
static const char *const version_choices[] = {"PYENV_VERSION", "NODENV_VERSION", "RBENV_VERSION",
                                              "RUSTUP_TOOLCHAIN"};

struct confinement {
    GPtrArray *arguments, *env;
    GPtrArray *data_files; /* the launcher removes them, if it gets to run */
    struct scan *scan;     /* NULL when the command runs as the user */
    struct placeholders *placeholders;
    const char *tmp_folder; /* or NULL */
    int64_t tmp_bytes;
};

static void confinement_destroy(struct confinement *confinement)
{
    EACH_IN (char, path, confinement->data_files)
        unlink(path);
    g_ptr_array_unref(confinement->data_files);
    placeholders_destroy(confinement->placeholders);
    scan_destroy(confinement->scan);
    g_ptr_array_unref(confinement->arguments);
    g_ptr_array_unref(confinement->env);
    g_free(confinement);
}

static struct texts texts_of(const GPtrArray *array)
{
    return (struct texts){(const char *const *)array->pdata, array->len};
}

/* Values travel in the environment, because anyone may read a process's arguments. But those that
 * tell the loader where to find code must not act on bubblewrap itself. */
static void pass_on(struct confinement *confinement, struct texts names)
{
    EACH (name, names) {
        const char *value = g_getenv(*name);
        bool loads_code = g_str_has_prefix(*name, "LD_") || strcmp(*name, "GCONV_PATH") == 0;
        if (!confinement->scan || !loads_code)
            g_ptr_array_add(confinement->env, (void *)*name);
        else if (value)
            ADD_ARGUMENTS(confinement->arguments, "--setenv", *name,
                          arena_text(confinement->scan->arena, value));
    }
}

/* An author's script may be beside the pipeline file, outside the workspace. What follows -c is
 * a shell's command, which may be a model's. */
static void expose_own_files(struct scan *scan, const struct tool_context *tool_context,
                             struct texts argv)
{
    for (size_t i = 0; i < argv.count && strcmp(argv.items[i], "-c") != 0; i++)
        EACH (path, tool_context->protected)
            if (strcmp(*path, argv.items[i]) == 0 && g_path_is_absolute(*path) &&
                g_file_test(*path, G_FILE_TEST_IS_REGULAR))
                scan_expose(scan, path_resolve(*path, scan->arena));
}

/* Go takes an empty placeholder .git for a repository, and will not build when git disagrees. */
static void disable_go_vcs_stamping(GPtrArray *arguments, const struct scan *scan, struct texts env)
{
    struct stat status;
    if (lstat(path_join(scan->workspace, ".git", scan->arena), &status) < 0 ||
        !is_placeholder(&status))
        return;
    EACH (name, env)
        if (strcmp(*name, "GOFLAGS") == 0)
            return;
    ADD_ARGUMENTS(arguments, "--setenv", "GOFLAGS", "-buildvcs=false");
}

/* Debian's profile resets PATH, and the user's own, which would put it right, is hidden. So
 * `bash -lc` would run the system's programs in place of the user's. */
static void blank_login_profile(GPtrArray *arguments, const struct scan *scan)
{
    static const char profile[] = "/etc/profile";
    struct stat status;
    if (lstat(profile, &status) == 0 && S_ISREG(status.st_mode) &&
        !path_holds(scan->workspace, profile) && !scan_distrusts(scan, profile))
        ADD_ARGUMENTS(arguments, "--ro-bind-data", G_STRINGIFY(LAUNCHER_EMPTY_FD), profile);
}

static int add_data_file(struct confinement *confinement, GBytes *content, struct error *err)
{
    g_autoptr(GError) failure = NULL;
    char *path = NULL;
    size_t size = 0;
    const char *bytes = g_bytes_get_data(content, &size);
    int fd = g_file_open_tmp("troupe-mask-XXXXXX", &path, &failure);
    if (fd < 0)
        return error_set(err, "%s; set TMPDIR to a writable folder", failure->message);
    g_ptr_array_add(confinement->data_files, path);
    ADD_ARGUMENTS(confinement->arguments, path);
    int result = write(fd, bytes, size) == (ssize_t)size
                     ? 0
                     : error_set(err, "cannot write %s; free some space there", path);
    close(fd);
    return result;
}

/* Everything up to bubblewrap's own name, as launcher.h describes it. */
static int add_launcher(struct confinement *confinement, const struct tool_context *tool_context,
                        const struct resource_limits *limits, const GPtrArray *data,
                        struct error *err)
{
    struct arena *arena = confinement->scan->arena;
    ADD_ARGUMENTS(confinement->arguments,
                  path_join(path_parent(tool_context->guardian, arena), LAUNCHER_PROGRAM, arena),
                  arena_printf(arena, "%jd", (intmax_t)limits->processes),
                  arena_printf(arena, "%jd", (intmax_t)limits->memory_bytes),
                  arena_printf(arena, "%jd", (intmax_t)limits->file_bytes),
                  arena_printf(arena, "%jd", (intmax_t)limits->tmp_bytes),
                  confinement->tmp_folder ? confinement->tmp_folder : "");
    EACH_IN (GBytes, content, data)
        if (add_data_file(confinement, content, err) < 0)
            return -1;
    ADD_ARGUMENTS(confinement->arguments, "--");
    return 0;
}

static int add_sandbox_arguments(struct confinement *confinement,
                                 const struct tool_context *tool_context,
                                 const struct sandbox *sandbox, struct texts argv,
                                 struct time_limit *time_limit, struct error *err)
{
    const char *bubblewrap = bubblewrap_find(err);
    struct scan *scan = bubblewrap ? scan_create(tool_context, sandbox, time_limit, err) : NULL;
    confinement->scan = scan;
    if (!scan || system_expose(scan, time_limit, err) < 0)
        return -1;
    if (scan_distrusts(scan, bubblewrap))
        return error_set(err,
                         "commands could replace %s; take it out of the workspace and of "
                         "sandbox.write",
                         bubblewrap);
    toolchain_expose(scan, time_limit);
    expose_own_files(scan, tool_context, argv);
    credentials_mask_indexes(scan);
    if (!time_limit_allows(time_limit))
        return error_set(err, "the sandbox was not ready in time");

    if (!sandbox->network)
        EACH_VALUE (const char, path, scan->sockets)
            policy_restrict(scan->policy, path, ACCESS_HIDDEN);
    struct resource_limits limits = resource_limits_of(sandbox);
    g_autoptr(GPtrArray) mounts = g_ptr_array_new();
    g_autoptr(GPtrArray) data = g_ptr_array_new();
    confinement->placeholders = placeholders_create();
    confinement->tmp_folder = tool_context->tmp_folder;
    confinement->tmp_bytes = limits.tmp_bytes;
    if ((confinement->tmp_folder && turn_tmp_prepare(confinement->tmp_folder, err) < 0) ||
        mounts_add(mounts, data, scan, confinement->tmp_folder, limits.tmp_bytes,
                   confinement->placeholders, err) < 0 ||
        add_launcher(confinement, tool_context, &limits, data, err) < 0)
        return -1;
    /* --disable-userns: in a user namespace of its own, a command could get away from the mounts
     * that keep protected folders from being renamed (see mounts.c). */
    ADD_ARGUMENTS(confinement->arguments, bubblewrap, "--json-status-fd",
                  G_STRINGIFY(LAUNCHER_STATUS_FD), "--block-fd", G_STRINGIFY(LAUNCHER_BLOCK_FD),
                  "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL",
                  "--new-session", "--die-with-parent", "--chdir", scan->workspace);
    if (scan->repository_is_above)
        ADD_ARGUMENTS(confinement->arguments, "--setenv", "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
    if (sandbox->network)
        ADD_ARGUMENTS(confinement->arguments, "--share-net");
    g_ptr_array_extend(confinement->arguments, mounts, NULL, NULL);
    return 0;
}

static struct confinement *begin(const struct tool_context *tool_context,
                                 const struct sandbox *sandbox, struct texts argv, struct texts env,
                                 struct child_spec *spec, struct time_limit *time_limit,
                                 struct error *err)
{
    struct confinement *confinement = g_new0(struct confinement, 1);
    confinement->arguments = g_ptr_array_new();
    confinement->env = g_ptr_array_new();
    confinement->data_files = g_ptr_array_new_with_free_func(g_free);
    *spec = (struct child_spec){tool_context->guardian, argv, tool_context->workspace,
                                .keep_fd = tool_context->keep_fd};
    bool confined = sandbox && !sandbox->off && argv.count > 0;
    if (confined &&
        (add_sandbox_arguments(confinement, tool_context, sandbox, argv, time_limit, err) < 0 ||
         placeholders_hand_over(confinement->placeholders, &spec->keep_fd, err) < 0)) {
        confinement_destroy(confinement);
        return NULL;
    }
    pass_on(confinement, env);
    pass_on(confinement, sandbox ? sandbox->env : (struct texts){0});
    if (sandbox)
        pass_on(confinement, (struct texts){version_choices, G_N_ELEMENTS(version_choices)});
    spec->env = texts_of(confinement->env);
    if (confined) {
        disable_go_vcs_stamping(confinement->arguments, confinement->scan, spec->env);
        blank_login_profile(confinement->arguments, confinement->scan);
        ADD_ARGUMENTS(confinement->arguments, "--");
        EACH (word, argv)
            ADD_ARGUMENTS(confinement->arguments, *word);
        spec->argv = texts_of(confinement->arguments);
        spec->directory = "/";
    }
    return confinement;
}

struct confinement *confinement_begin(const struct tool_context *tool_context,
                                      const struct sandbox *sandbox, struct texts argv,
                                      struct texts env, struct child_spec *spec, struct error *err)
{
    struct time_limit time_limit = {tool_context->wait_hook, tool_context->deadline_ms};
    return begin(tool_context, sandbox, argv, env, spec, &time_limit, err);
}

void confinement_explain(const struct confinement *confinement, struct child_result *result)
{
    if (!confinement->scan || result->end != CHILD_SIGNALLED ||
        result->code != LAUNCHER_NOT_STARTED_SIGNAL)
        return;
    const struct capture *said =
        result->errors && capture_total(result->errors) ? result->errors : result->output;
    g_autofree char *complaint = said ? capture_text(said, NULL) : g_strdup("");
    bubblewrap_explain(complaint, &result->why);
    result->end = CHILD_NOT_STARTED;
    result->code = 0;
}

/* Returns what the command's caller should be told. */
static GString *end(struct confinement *confinement)
{
    GString *notes = g_string_new(NULL);
    if (confinement->scan)
        new_repositories_disable(confinement->scan, notes);
    /* Otherwise every later command would be stopped too. */
    if (confinement->tmp_folder &&
        turn_tmp_bytes(confinement->tmp_folder) > confinement->tmp_bytes) {
        turn_tmp_remove(confinement->tmp_folder);
        g_string_append_printf(notes,
                               "[No space left in /tmp, which may hold %jd MiB "
                               "(sandbox.max_tmp_mb). It was emptied.]\n",
                               (intmax_t)(confinement->tmp_bytes / (int64_t)MIB));
    }
    confinement_destroy(confinement);
    return notes;
}

void confinement_end(struct confinement *confinement)
{
    if (!confinement)
        return;
    g_autoptr(GString) notes = end(confinement);
    if (notes->len)
        log_line("%s", g_strchomp(g_strdelimit(notes->str, "\n", ' ')));
}

struct child_result confined_run(const struct tool_context *tool_context,
                                 const struct sandbox *sandbox, struct texts argv, struct texts env,
                                 struct bytes input, const struct child_limits *limits)
{
    struct child_spec spec;
    struct child_result result = {.end = CHILD_NOT_STARTED};
    struct time_limit time_limit = {tool_context->wait_hook, limits->deadline_ms};
    struct confinement *confinement =
        begin(tool_context, sandbox, argv, env, &spec, &time_limit, &result.why);
    if (!confinement) {
        if (time_limit.state != TIME_LIMIT_NOT_REACHED)
            result.end =
                time_limit.state == TIME_LIMIT_ABANDONED ? CHILD_ABANDONED : CHILD_TIMED_OUT;
        result.output = capture_create(limits->output_bytes_max);
        result.errors = capture_create(limits->errors_bytes_max);
        return result;
    }
    result = child_run(&spec, input, limits, tool_context->wait_hook);
    confinement_explain(confinement, &result);
    g_autoptr(GString) notes = end(confinement);
    capture_append(limits->merge_errors ? result.output : result.errors, notes->str, notes->len);
    return result;
}
