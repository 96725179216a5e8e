#include "actors/tools/sandbox/confine.h"

#include <signal.h>
#include <string.h>

#include "actors/tools/sandbox/mounts.h"
#include "actors/tools/sandbox/new_repositories.h"
#include "actors/tools/sandbox/probe.h"
#include "actors/tools/sandbox/system.h"
#include "common/each.h"

/* bubblewrap exits with 1 when it fails, as any command may. But it reports an exit code on its
 * status descriptor only for a command that it started, and passes no signal on. So this wrapper
 * tells of a failed start by dying of one, which nothing inside can imitate. */
#define NOT_STARTED_SIGNAL SIGUSR1
#define EMPTY_FD "5"
static const char launcher[] =
    "exec 4>&1; "
    "status=$(exec \"$@\" 3>&1 >&4 4>&- " EMPTY_FD "</dev/null); code=$?; "
    "case $code:$status in 1:*exit-code*) ;; 1:*|12[67]:) "
    "kill -s USR1 $$;; esac; exit $code";

/* `pyenv activate`, `pyenv shell` and their kin set these and leave PATH alone. */
static const char *const version_choices[] = {"PYENV_VERSION", "NODENV_VERSION", "RBENV_VERSION",
                                              "RUSTUP_TOOLCHAIN"};

struct confinement {
    GPtrArray *arguments, *env;
    struct survey *survey; /* NULL when the command runs as the user */
    struct placeholders *placeholders;
};

static void confinement_destroy(struct confinement *confinement)
{
    placeholders_destroy(confinement->placeholders);
    survey_destroy(confinement->survey);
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
        if (!confinement->survey || !loads_code)
            g_ptr_array_add(confinement->env, (void *)*name);
        else if (value)
            ADD_ARGUMENTS(confinement->arguments, "--setenv", *name,
                          arena_text(confinement->survey->arena, value));
    }
}

/* An author's script may be beside the pipeline file, outside the workspace. What follows -c is
 * a shell's command, which may be a model's. */
static void reveal_own_files(struct survey *survey, const struct site *site, struct texts argv)
{
    for (size_t i = 0; i < argv.count && strcmp(argv.items[i], "-c") != 0; i++)
        EACH (path, site->protected)
            if (strcmp(*path, argv.items[i]) == 0 && g_file_test(*path, G_FILE_TEST_IS_REGULAR))
                survey_reveal(survey, path_resolve(*path, survey->arena));
}

/* Go takes a placeholder for a repository, and will not build when git disagrees. */
static void excuse_placeholder(GPtrArray *arguments, const struct survey *survey, struct texts env)
{
    struct stat status;
    if (lstat(path_join(survey->workspace, ".git", survey->arena), &status) < 0 ||
        !is_placeholder(&status))
        return;
    EACH (name, env)
        if (strcmp(*name, "GOFLAGS") == 0)
            return;
    ADD_ARGUMENTS(arguments, "--setenv", "GOFLAGS", "-buildvcs=false");
}

/* Debian's profile resets PATH, and the user's own, which would put it right, is hidden. So
 * `bash -lc` would run the system's programs in place of the user's. */
static void blank_login_profile(GPtrArray *arguments, const struct survey *survey)
{
    static const char profile[] = "/etc/profile";
    struct stat status;
    if (lstat(profile, &status) == 0 && S_ISREG(status.st_mode) &&
        !path_holds(survey->workspace, profile) && !survey_distrusts(survey, profile))
        ADD_ARGUMENTS(arguments, "--ro-bind-data", EMPTY_FD, profile);
}

static int enclose(struct confinement *confinement, const struct site *site,
                   const struct sandbox *sandbox, struct texts argv, struct patience *patience,
                   struct error *err)
{
    const char *bubblewrap = bubblewrap_find(err);
    struct survey *survey = bubblewrap ? survey_take(site, sandbox, patience, err) : NULL;
    confinement->survey = survey;
    if (!survey || system_reveal(survey, patience, err) < 0)
        return -1;
    if (survey_distrusts(survey, bubblewrap))
        return error_set(err,
                         "commands could replace %s; take it out of the workspace and of "
                         "sandbox.write",
                         bubblewrap);
    toolchain_reveal(survey, patience);
    reveal_own_files(survey, site, argv);
    if (!patience_lasts(patience))
        return error_set(err, "the sandbox was not ready in time");

    /* In a user namespace of its own, a command could leave the pins of mounts.c behind. */
    ADD_ARGUMENTS(confinement->arguments, "/bin/sh", "-c", launcher, "sandbox", bubblewrap,
                  "--json-status-fd", "3", "--unshare-all", "--unshare-user", "--disable-userns",
                  "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--chdir",
                  survey->workspace);
    if (sandbox->network)
        ADD_ARGUMENTS(confinement->arguments, "--share-net");
    else
        EACH_VALUE (const char, path, survey->sockets)
            policy_restrict(survey->policy, path, ACCESS_HIDDEN);
    confinement->placeholders = placeholders_create();
    return mounts_add(confinement->arguments, survey, confinement->placeholders, err);
}

static struct confinement *begin(const struct site *site, const struct sandbox *sandbox,
                                 struct texts argv, struct texts env, struct child_spec *spec,
                                 struct patience *patience, struct error *err)
{
    struct confinement *confinement = g_new0(struct confinement, 1);
    confinement->arguments = g_ptr_array_new();
    confinement->env = g_ptr_array_new();
    *spec = (struct child_spec){site->guardian, argv, site->workspace, .keep_fd = site->keep_fd};
    bool confined = sandbox && !sandbox->off && argv.count > 0;
    if (confined && (enclose(confinement, site, sandbox, argv, patience, err) < 0 ||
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
        excuse_placeholder(confinement->arguments, confinement->survey, spec->env);
        blank_login_profile(confinement->arguments, confinement->survey);
        ADD_ARGUMENTS(confinement->arguments, "--");
        EACH (word, argv)
            ADD_ARGUMENTS(confinement->arguments, *word);
        spec->argv = texts_of(confinement->arguments);
        spec->directory = "/";
    }
    return confinement;
}

struct confinement *confinement_begin(const struct site *site, const struct sandbox *sandbox,
                                      struct texts argv, struct texts env, struct child_spec *spec,
                                      struct error *err)
{
    struct patience patience = {site->vigil, site->deadline_ms};
    return begin(site, sandbox, argv, env, spec, &patience, err);
}

void confinement_explain(const struct confinement *confinement, struct child_result *result)
{
    if (!confinement->survey || result->end != CHILD_SIGNALLED ||
        result->code != NOT_STARTED_SIGNAL)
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
    if (confinement->survey)
        new_repositories_disable(confinement->survey, notes);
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

struct child_result confined_run(const struct site *site, const struct sandbox *sandbox,
                                 struct texts argv, struct texts env, struct bytes input,
                                 const struct child_limits *limits)
{
    struct child_spec spec;
    struct child_result result = {.end = CHILD_NOT_STARTED};
    struct patience patience = {site->vigil, limits->deadline_ms};
    struct confinement *confinement =
        begin(site, sandbox, argv, env, &spec, &patience, &result.why);
    if (!confinement) {
        if (patience.state != PATIENCE_LASTS)
            result.end = patience.state == PATIENCE_ABANDONED ? CHILD_ABANDONED : CHILD_TIMED_OUT;
        result.output = capture_create(limits->output_bytes_max);
        result.errors = capture_create(limits->errors_bytes_max);
        return result;
    }
    result = child_run(&spec, input, limits, site->vigil);
    confinement_explain(confinement, &result);
    g_autoptr(GString) notes = end(confinement);
    capture_append(limits->merge_errors ? result.output : result.errors, notes->str, notes->len);
    return result;
}
