/* protected.c - this is a reading of command lines, not a proof. Where it cannot tell a script from
 * data it protects the file: a refused edit is seen at once, and a rewritten script is not. */
#include "common/pipeline_file/protected.h"

#include <limits.h>
#include <string.h>

/* Of shell text within shell text. */
#define NESTING_MAX 8

/* Each list has a space on both sides of every name. */
#define SHELLS " sh bash dash ash ksh zsh fish "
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
    const char *directory; /* where the shell's last cd went, or NULL */
    int nesting;
};

static void scan_words(struct scan *scan, struct texts words);

static bool is_among(const char *list, const char *name)
{
    g_autofree char *spaced = g_strconcat(" ", name, " ", NULL);
    return !strchr(name, ' ') && strstr(list, spaced);
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A version does not count: python3.12 is python. */
static bool is_program_among(const char *list, const char *program)
{
    const char *name = file_name(program);
    g_autofree char *stem = g_strndup(name, strcspn(name, "0123456789"));
    return is_among(list, name) ||
           (!name[strlen(stem) + strspn(name + strlen(stem), "0123456789.")] &&
            is_among(list, stem));
}

bool is_shell(const char *program)
{
    return is_program_among(SHELLS, program);
}

bool is_shell_text_option(const char *word)
{
    return word[0] == '-' && word[1] != '-' && strchr(word, 'c');
}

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

/* Both with the cd and without, since it may have been in a subshell. */
static void protect(const struct scan *scan, const char *path)
{
    protect_path(scan->loader, path);
    if (!scan->directory || g_path_is_absolute(path))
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

/* The length of the simple command that the text starts with. */
static size_t command_length(const char *text)
{
    char quote = 0;
    const char *at = text;
    for (; *at && (quote || !strchr(";|&()`\n", *at)); at++) {
        if (*at == '\\' && quote != '\'' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else if (!quote && *at == '#' && (at == text || g_ascii_isspace(at[-1])))
            return (size_t)(at - text) + strcspn(at, "\n");
    }
    return (size_t)(at - text);
}

/* Drops where output goes, and leaves where input comes from as an argument. */
static struct texts without_redirections(char **words, const char **kept)
{
    size_t count = 0;
    for (; *words; words++) {
        const char *sign = *words + strspn(*words, "0123456789");
        const char *target = sign + strspn(sign, "<>");
        if (sign == target)
            kept[count++] = *words;
        else if (*sign == '<' && *target)
            kept[count++] = target;
        else if (*sign == '>' && !*target && words[1])
            words++;
    }
    return (struct texts){kept, count};
}

static void scan_shell_text(struct scan scan, const char *text)
{
    if (++scan.nesting > NESTING_MAX)
        return;
    g_autofree char *directory = NULL;
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = command_length(text);
        g_autofree char *command = g_strndup(text, length);
        g_auto(GStrv) written = NULL;
        int count = 0;
        if (!g_shell_parse_argv(command, &count, &written, NULL))
            continue;
        g_autofree const char **kept = g_new(const char *, (size_t)count);
        struct texts words = without_redirections(written, kept);
        if (words.count == 2 && strcmp(kept[0], "cd") == 0 && strlen(kept[1]) < NAME_MAX) {
            g_free(directory);
            scan.directory = directory = g_strdup(kept[1]);
            continue;
        }
        scan_words(&scan, words);
        /* Quotes hide a substitution from command_length. */
        EACH (word, words)
            if (strstr(*word, "$(") || strchr(*word, '`'))
                scan_shell_text(scan, strpbrk(*word, "(`"));
    }
}

/* `words` starts with the interpreter. Gives how many come before a further program, or all. */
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
