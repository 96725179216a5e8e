#include "actors/loader/code_arguments.h"

#include <string.h>

#include "actors/loader/command_line.h"
#include "common/pipeline/template.h"

/* Each list has a space on both sides of every name. */
/* The first word that is no option is a script, or its text. What follows that is data. */
#define PYTHONS " python pypy "
#define INTERPRETERS                                                                               \
    PYTHONS "node nodejs deno bun tsx ts-node ruby perl php lua luajit Rscript R julia tclsh "     \
            "expect osascript csh tcsh mksh rbash nu awk gawk mawk nawk sed jq yq gdb java "
/* They join their arguments into code, or expand them as code. */
#define EVALUATORS                                                                                 \
    " ssh su runuser sg eval watch parallel script tmux screen at make gmake just pwsh "           \
    "powershell sqlite3 duckdb nix-shell "
/* They run a later word as a program. */
#define WRAPPERS                                                                                   \
    " env timeout nice ionice nohup setsid stdbuf time exec command xargs sudo doas chrt "         \
    "xvfb-run valgrind strace ltrace busybox unshare nsenter setpriv prlimit firejail bwrap "      \
    "systemd-run npx pnpx bunx uvx dotenv cross-env "
/* The same, after one operand of their own. */
#define WRAPPERS_WITH_OPERAND " flock chroot taskset "
/* With these two lists, `uv run` and `docker exec` are wrappers. */
#define LAUNCHERS                                                                                  \
    " uv poetry pipenv pdm hatch rye pixi pipx conda mamba micromamba bundle npm pnpm yarn mise "  \
    "asdf pyenv rbenv go deno bun "
#define CONTAINERS " docker podman nerdctl kubectl docker-compose "
#define LAUNCHING " run exec dlx x "
/* The word after one of these is a program, or code. */
#define CODE_OPTIONS " -exec -execdir -ok -okdir --eval --exec --execute --command --entrypoint "
#define DATABASES " psql mysql mariadb git "
/* An interpreter's options that take a value, which is then not its script. Any long option may. */
#define VALUE_OPTIONS " -W -X -r -I -M -d -v -F -C -cp -l "
#define CODE_VARIABLES                                                                             \
    " PATH ENV BASH_ENV SHELLOPTS PS4 LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT PYTHONPATH "             \
    "NODE_OPTIONS PERL5OPT RUBYOPT GIT_SSH_COMMAND "

struct scan {
    struct texts words;
    size_t at;
    bool passes_options; /* as after `npm run`, where a "--" passes options on to the script */
    struct code_arguments found;
};

static const char *word_at(const struct scan *scan, size_t index)
{
    return index < scan->words.count ? scan->words.items[index] : "";
}

static void note_code(struct scan *scan, size_t index, const char *runner)
{
    if (scan->found.culprit < 0 && template_has_placeholder(word_at(scan, index))) {
        scan->found.culprit = (ssize_t)index;
        scan->found.runner = runner;
    }
}

static bool is_option(const char *word)
{
    return (word[0] == '-' || word[0] == '+') && word[1];
}

/* jq and awk take values by name, and then never read them as code. Returns how many words such an
 * option and its value take, or 0. */
static size_t named_value_length(const struct scan *scan, const char *program)
{
    const char *word = word_at(scan, scan->at);
    const char *next = word_at(scan, scan->at + 1);
    if (is_program_among(" jq yq ", program) && is_among(" --arg --argjson ", word))
        return 3;
    bool has_name = strcspn(next, "=") < strcspn(next, "$");
    return g_str_has_suffix(program, "awk") && g_str_equal(word, "-v") && has_name ? 2 : 0;
}

static bool is_option_value(const struct scan *scan, const char *program)
{
    const char *before = word_at(scan, scan->at - 1);
    if (is_program_among(" deno bun ", program) && is_among(" eval ", word_at(scan, scan->at)))
        return true;
    if (!is_option(before) || g_str_equal(before, "--") || strchr(before, '=') ||
        is_program_among(" jq yq sed ", program))
        return false;
    if (before[1] == '-')
        return true;
    if (is_shell(program))
        return g_str_has_suffix(before, "o") || g_str_has_suffix(before, "O");
    return is_among(VALUE_OPTIONS, before);
}

/* Leaves scan->at after the script or its text. */
static void scan_interpreter(struct scan *scan, const char *program)
{
    bool is_python = is_program_among(PYTHONS, program);
    bool takes_text = false;
    for (; scan->at < scan->words.count; scan->at++) {
        const char *word = word_at(scan, scan->at);
        size_t skipped = named_value_length(scan, program);
        if (skipped) {
            scan->at += skipped - 1;
            continue;
        }
        note_code(scan, scan->at, program);
        takes_text |= is_shell_text_option(word);
        if (!is_option(word) && !is_option_value(scan, program))
            break;
    }
    scan->at++;
    if (takes_text && (is_python || is_shell(program)) && !scan->found.operands_from)
        scan->found.operands_from = scan->at;
    /* The others take further code after their first, as in `sed -e A -e B`. */
    for (size_t i = scan->at; i < scan->words.count && !is_python && !is_shell(program); i++) {
        const char *before = word_at(scan, i - 1);
        if (g_str_has_prefix(word_at(scan, i), "-e") ||
            g_str_has_prefix(word_at(scan, i), "--expression") ||
            is_among(" -e -E -ne -pe -f -ex --expression --source ", before))
            note_code(scan, i, program);
    }
}

static bool is_assignment(const char *word)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    return strchr(word, '=') && !is_option(word) && !strpbrk(name, "$ ") &&
           !is_among(CODE_VARIABLES, name);
}

static bool is_known_program(const char *word)
{
    return is_shell(word) ||
           is_program_among(INTERPRETERS EVALUATORS WRAPPERS WRAPPERS_WITH_OPERAND, word);
}

/* Leaves scan->at at the wrapped program. A wrapper's own options are not known, so a word after
 * one is taken for its value, unless it is plainly a program. */
static void scan_wrapper(struct scan *scan, const char *wrapper, int operands)
{
    for (; scan->at < scan->words.count; scan->at++) {
        const char *word = word_at(scan, scan->at);
        const char *before = word_at(scan, scan->at - 1);
        if (is_assignment(word) && !is_among(" -S -c --split-string ", before))
            continue;
        note_code(scan, scan->at, wrapper);
        bool is_value = is_option(before) && !strchr(before, '=') && !g_str_equal(before, "--");
        /* As in `env -S "sh -c"`: the words that follow may belong to any program. */
        for (size_t i = scan->at; strchr(word, ' ') && i < scan->words.count; i++)
            note_code(scan, i, wrapper);
        if (is_known_program(word))
            return;
        if (is_option(word) || is_value || strchr(word, '='))
            continue;
        if (operands-- <= 0 && !g_ascii_isdigit(*word))
            return;
    }
}

/* True if the program launches another, and then moves past the word that says so. */
static bool takes_launching_word(struct scan *scan, const char *program)
{
    for (size_t i = scan->at; i < scan->words.count; i++)
        if (is_among(LAUNCHING, word_at(scan, i))) {
            for (; scan->at <= i; scan->at++)
                note_code(scan, scan->at, program);
            return true;
        }
    return false;
}

/* An unknown program may be a wrapper too, so a shell or an interpreter among its arguments counts
 * if an option follows it. Leaves scan->at at that one. */
static void scan_data(struct scan *scan, const char *program)
{
    for (; scan->at < scan->words.count; scan->at++) {
        const char *word = word_at(scan, scan->at);
        const char *next = word_at(scan, scan->at + 1);
        g_autofree char *option = g_strndup(word, strcspn(word, "="));
        bool names_code = is_among(CODE_OPTIONS, option) ||
                          (is_program_among(DATABASES, program) && is_among(" -c -e ", word));
        if (names_code)
            note_code(scan, scan->at + !strchr(word, '='), program);
        if ((is_shell(word) || is_program_among(INTERPRETERS, word)) && is_option(next) &&
            (next[1] != '-' || !is_option(word_at(scan, scan->at - 1))))
            return;
        if (is_among(" -exec -execdir -ok -okdir ", word_at(scan, scan->at - 1)))
            return;
        if (g_str_equal(word, "--") && !scan->found.operands_from && !scan->passes_options)
            scan->found.operands_from = scan->at + 1;
    }
}

struct code_arguments code_arguments_find(struct texts words)
{
    struct scan scan = {words, .found.culprit = -1};
    note_code(&scan, 0, NULL);
    while (scan.at < words.count) {
        const char *program = words.items[scan.at++];
        /* A "--" ends the options only of the program that it is given to. */
        scan.found.operands_from = 0;
        scan.passes_options |= is_program_among(" npm pnpm yarn cargo dotnet ", program);
        if (is_program_among(LAUNCHERS, program) && takes_launching_word(&scan, program)) {
            scan_wrapper(&scan, program, 0);
        } else if (is_program_among(CONTAINERS, program) && takes_launching_word(&scan, program)) {
            scan_wrapper(&scan, program, 1);
        } else if (is_program_among(WRAPPERS WRAPPERS_WITH_OPERAND, program)) {
            scan_wrapper(&scan, program, is_program_among(WRAPPERS_WITH_OPERAND, program));
        } else if (is_program_among(EVALUATORS, program)) {
            for (; scan.at < words.count; scan.at++)
                note_code(&scan, scan.at, program);
        } else {
            if (is_shell(program) || is_program_among(INTERPRETERS, program))
                scan_interpreter(&scan, program);
            scan_data(&scan, program);
        }
    }
    return scan.found;
}
