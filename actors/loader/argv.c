#include "actors/loader/argv.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/loader/command_line.h"
#include "actors/loader/protected.h"
#include "common/pipeline/template.h"

#define COMMAND_WORDS_MAX 4096
#define EXAMPLE "[wc, -w]"

static bool starts_with_dots(const char *word)
{
    return g_str_has_prefix(word, "./") || g_str_has_prefix(word, "../");
}

/* Only the leading dots are resolved. The rest stays as written: a trailing slash means something
 * to rsync, and a later ".." may follow a symbolic link. */
static const char *anchor(struct loader *loader, const char *word)
{
    if (g_path_is_absolute(word))
        return word;
    if (loader->options->for_fleet)
        return arena_printf(loader->source.arena, "%s/%s", loader->directory,
                            word + (g_str_has_prefix(word, "./") ? 2 : 0));
    const char *rest = word;
    while (starts_with_dots(rest))
        rest = strchr(rest, '/') + 1;
    g_autofree char *dots = g_strndup(word, (size_t)(rest - word));
    g_autofree char *start = g_canonicalize_filename(dots, loader->directory);
    return arena_printf(loader->source.arena, "%s/%s", strcmp(start, "/") == 0 ? "" : start, rest);
}

static int check_program(struct loader *loader, const struct node *word, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        const char *cause = strerror(errno);
        return loader_fail(loader, word, "cannot run %s: %s; %s", loader_quote(loader, path), cause,
                           strchr(word->text, ' ')
                               ? "give each argument as its own item, as in " EXAMPLE
                               : "check the path, which starts from the pipeline file's directory");
    }
    if (!S_ISREG(status.st_mode))
        return loader_fail(loader, word, "cannot run %s: it is not a file; name a program",
                           loader_quote(loader, path));
    if (access(path, X_OK) < 0)
        return loader_fail(loader, word, "cannot run %s: it is not executable; use chmod +x on it",
                           loader_quote(loader, path));
    return 0;
}

static int check_form(struct loader *loader, const struct node *node)
{
    if (node->kind == NODE_SCALAR)
        return loader_fail(loader, node,
                           "%s must be a list of words; write it like %s: " EXAMPLE
                           ", or for a shell, %s: [sh, -c, \"sort | uniq\"]",
                           node->key, node->key, node->key);
    if (expect_scalars(loader, node, EXAMPLE) < 0)
        return -1;
    if (!node->children.count || !*node->children.items->text)
        return loader_fail(loader, node, "%s names no program; write it like " EXAMPLE, node->key);
    if (node->children.count > COMMAND_WORDS_MAX)
        return loader_fail(loader, node, "command has more than %d words; move it into a script",
                           COMMAND_WORDS_MAX);
    return 0;
}

/* The directory's own name must not be read as part of the template. */
static const char *anchor_template(struct loader *loader, const char *word)
{
    struct arena *arena = loader->source.arena;
    const char *rest = word;
    while (starts_with_dots(rest))
        rest = strchr(rest, '/') + 1;
    if (rest == word)
        return word;
    const char *start = anchor(loader, arena_bytes(arena, word, (size_t)(rest - word)));
    return arena_printf(arena, "%s%s", template_quote(start, arena), rest);
}

static int read_words(struct loader *loader, const struct node *node, bool takes_templates,
                      void *slot)
{
    if (check_form(loader, node) < 0)
        return -1;
    const char **argv = loader_new(loader, const char *, node->children.count);
    bool has_shell = false;
    for (size_t i = 0; i < node->children.count; i++) {
        const struct node *word = &node->children.items[i];
        if (template_has_placeholder(word->text)) {
            if (!takes_templates)
                return loader_fail(loader, word,
                                   "only a participant's own command can have templates; write "
                                   "$${{ for a literal ${{");
            argv[i] = anchor_template(loader, word->text);
            continue;
        }
        const char *text = template_render(word->text, &(struct template_scope){0},
                                           loader->source.arena, loader->source.err);
        if (!text)
            return -1;
        bool is_program_path = i == 0 && strchr(text, '/');
        /* In a shell's text, our directory's name would be read as code. */
        bool is_code = has_shell && is_shell_text_option(argv[i - 1]);
        bool is_path = is_program_path || (starts_with_dots(text) && !is_code);
        argv[i] = is_path ? anchor(loader, text) : text;
        has_shell |= is_shell(argv[i]);
        if (is_path)
            protect_path(loader, argv[i]);
        if (is_program_path && !loader->options->for_fleet &&
            check_program(loader, word, argv[i]) < 0)
            return -1;
    }
    protect_scripts(loader, (struct texts){argv, node->children.count});
    *(struct texts *)slot = (struct texts){argv, node->children.count};
    return 0;
}

int read_argv(struct loader *loader, const struct node *node, void *slot)
{
    return read_words(loader, node, false, slot);
}

int read_argv_template(struct loader *loader, const struct node *node, void *slot)
{
    return read_words(loader, node, true, slot);
}
