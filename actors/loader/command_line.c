#include "actors/loader/command_line.h"

#include <string.h>

#include "common/pipeline/shell_words.h"

/* How deeply `sh -c` and substitutions are followed. */
#define NESTING_MAX 8
#define SHELLS " sh bash dash ash ksh zsh fish "

bool is_among(const char *list, const char *name)
{
    g_autofree char *spaced = g_strconcat(" ", name, " ", NULL);
    return !strchr(name, ' ') && strstr(list, spaced);
}

const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A version does not count: python3.12 is python. */
bool is_program_among(const char *list, const char *program)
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

/* The length of the simple command that the text starts with. */
static size_t command_length(const char *text)
{
    char quote = 0;
    const char *at = text;
    for (; *at && (quote || !strchr(";|&()`\n", *at)); at = shell_next_character(at, &quote))
        if (!quote && *at == '#' && (at == text || g_ascii_isspace(at[-1])))
            return (size_t)(at - text) + strcspn(at, "\n");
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

void shell_text_visit(const char *text, int *nesting, void (*visit)(void *, struct texts),
                      void *context)
{
    if (*nesting >= NESTING_MAX)
        return;
    ++*nesting;
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = command_length(text);
        g_autofree char *command = g_strndup(text, length);
        g_auto(GStrv) written = NULL;
        int count = 0;
        if (!g_shell_parse_argv(command, &count, &written, NULL))
            continue;
        g_autofree const char **kept = g_new(const char *, (size_t)count);
        struct texts words = without_redirections(written, kept);
        visit(context, words);
        /* Quotes hide a substitution from command_length. */
        EACH (word, words)
            if (strstr(*word, "$(") || strchr(*word, '`'))
                shell_text_visit(strpbrk(*word, "(`"), nesting, visit, context);
    }
    --*nesting;
}
