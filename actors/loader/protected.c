/* protected.c - this is a reading of command lines, not a proof. Where it cannot tell a script from
 * data it protects the file: a refused edit is seen at once, and a rewritten script is not. */
#include "actors/loader/protected.h"

#include <limits.h>
#include <string.h>

#include "actors/loader/command_line.h"
#include "actors/loader/runners.h"

/* Each list has a space on both sides of every name. */
#define INTERPRETERS " python pypy node nodejs ruby perl php lua Rscript tclsh "
/* They are programs only as the first word. */
#define SOURCING " source . "
/* Programs that are given files to read or test, and a model is often there to change those. */
#define READERS                                                                                    \
    " cat head tail wc grep egrep rg diff cmp sort uniq cut ls stat echo printf tee cp mv rm "     \
    "touch test [ git jq pytest py.test unittest doctest py_compile jest vitest mocha rspec ruff " \
    "mypy pyright pylint flake8 black eslint prettier tsc shellcheck gofmt rubocop "
#define SCRIPT_EXTENSIONS                                                                          \
    " sh bash zsh fish py js mjs cjs ts mts rb pl php lua r R tcl awk sed jar mk go java ps1 "
/* After these an interpreter's script is still to come. */
#define PRELOAD_OPTIONS " -r --require --import --loader --rcfile "

struct scan {
    struct loader *loader;
    char directory[NAME_MAX]; /* where the shell's last cd went, or empty */
    int nesting;
    bool after_runner; /* what follows may be its output, as in "make && build/app" */
};

static void scan_words(struct scan *scan, struct texts words);

static bool has_script_extension(const char *path)
{
    const char *dot = strrchr(file_name(path), '.');
    return dot && is_among(SCRIPT_EXTENSIONS, dot + 1);
}

static bool looks_like_script(const char *path)
{
    const char *name = file_name(path);
    return has_script_extension(path) || (name != path && *name && !strchr(name, '.'));
}

void protect_path(struct loader *loader, const char *path)
{
    if (!*path || strlen(path) >= PATH_MAX || g_tree_lookup(loader->protected, path) ||
        (g_path_is_absolute(path) && !loader->options->for_fleet &&
         !g_file_test(path, G_FILE_TEST_IS_REGULAR)))
        return;
    char *kept = arena_text(loader->source.arena, path);
    g_tree_insert(loader->protected, kept, kept);
}

/* Protects the path both from the last cd and from the workspace, since the cd may have been in a
 * subshell. */
static void protect(const struct scan *scan, const char *path)
{
    protect_path(scan->loader, path);
    if (!*scan->directory || g_path_is_absolute(path))
        return;
    g_autofree char *moved = g_build_filename(scan->directory, path, NULL);
    protect_path(scan->loader, moved);
}

/* Also --import=FILE and NAME=FILE. */
static void protect_if_script(const struct scan *scan, const char *word)
{
    const char *equals = strchr(word, '=');
    const char *path = equals ? equals + 1 : word;
    if (*path != '-' && !strstr(path, "://") && looks_like_script(path))
        protect(scan, path);
}

static void scan_command(void *context, struct texts words)
{
    struct scan *scan = context;
    if (words.count == 2 && strcmp(words.items[0], "cd") == 0 && strlen(words.items[1]) < NAME_MAX)
        g_strlcpy(scan->directory, words.items[1], sizeof scan->directory);
    else if (!scan->after_runner)
        scan_words(scan, words);
    scan->after_runner |= starts_runner(words);
}

static void scan_shell_text(struct scan scan, const char *text)
{
    shell_text_visit(text, &scan.nesting, scan_command, &scan);
}

/* `words` starts with the interpreter. Returns how many words come before a further program starts,
 * or all of them. */
static size_t scan_interpreter(struct scan *scan, struct texts words)
{
    bool takes_shell_text = is_shell(words.items[0]);
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i];
        const char *before = words.items[i - 1];
        if (takes_shell_text && is_shell_text_option(before)) {
            scan_shell_text(*scan, word);
            return i + 1;
        }
        if (!takes_shell_text && strcmp(word, "-m") == 0)
            return i + 1;
        if (!takes_shell_text && is_among(" -c -e --eval --test ", word))
            break;
        if (*word == '-') {
            protect_if_script(scan, word);
            continue;
        }
        protect(scan, word);
        /* What follows an option may be its value; what follows the script is the script's. */
        if (*before != '-' || (has_script_extension(word) && !is_among(PRELOAD_OPTIONS, before)))
            break;
    }
    return words.count;
}

/* Any word may be the program, as in "timeout 60 uv run pytest". */
static void scan_words(struct scan *scan, struct texts words)
{
    for (size_t i = 0; i < words.count;) {
        const char *word = words.items[i];
        const char *before = i ? words.items[i - 1] : "";
        if (i == 0 && strchr(word, '/') && !strchr(word, '='))
            protect(scan, word);
        protect_if_script(scan, word);
        bool may_be_program = *before != '-' || is_among(" -m -- ", before);
        if (may_be_program && is_program_among(READERS, word))
            return;
        if (is_shell(word) || is_program_among(INTERPRETERS, word) ||
            (i == 0 && is_among(SOURCING, word)))
            i += scan_interpreter(scan, (struct texts){words.items + i, words.count - i});
        else
            i++;
    }
}

void protect_scripts(struct loader *loader, struct texts argv)
{
    scan_words(&(struct scan){loader}, argv);
}
