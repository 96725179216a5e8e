#include "actors/kinds/agent/guard/shell_category.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "common/base/each.h"
#include "common/pipeline/shell_words.h"

/* One program with its arguments. */
struct stage {
    GPtrArray *words; /* as written, with their quotes */
    const char *next; /* the operator after it: "|", "||", or ";" for any other */
};

char *path_category(const char *path)
{
    while (g_str_has_prefix(path, "./"))
        path += 1 + strspn(path + 1, "/");
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length ? g_strndup(path, length) : g_strdup(".");
}

static size_t word_length(const char *text)
{
    char quote = 0;
    const char *at = text;
    for (; *at; at = shell_next_character(at, &quote)) {
        bool is_redirection = *at == '&' && (at[1] == '>' || (at > text && at[-1] == '>'));
        if (!quote && strchr(" \t\n;|&", *at) && !is_redirection)
            break;
    }
    return (size_t)(at - text);
}

/* Gives the text after the stage and its operator. */
static const char *read_stage(const char *text, struct stage *stage)
{
    for (size_t length = 1; length; text += length) {
        text += strspn(text, " \t");
        length = word_length(text);
        if (length)
            g_ptr_array_add(stage->words, g_strndup(text, length));
    }
    stage->next = g_str_has_prefix(text, "||") ? "||" : *text == '|' ? "|" : ";";
    return text + strspn(text, " \t\n;|&");
}

static const char *word_at(const struct stage *stage, guint index)
{
    return index < stage->words->len ? stage->words->pdata[index] : "";
}

/* How many words name a search program: 0 if it is none. */
static guint search_words(const struct stage *stage)
{
    static const char *const programs[] = {"grep", "egrep", "fgrep", "rg", "ag", "ack", NULL};
    if (strcmp(word_at(stage, 0), "git") == 0 && strcmp(word_at(stage, 1), "grep") == 0)
        return 2;
    g_autofree char *name = g_path_get_basename(word_at(stage, 0));
    return g_strv_contains(programs, name) ? 1 : 0;
}

/* How many words, from this one, only silence or merge a stream. */
static guint silencing_words(const char *word, const char *next)
{
    const char *sign = word + strspn(word, "12&");
    if (*sign != '>')
        return 0;
    if (!sign[1])
        return strcmp(next, "/dev/null") == 0 ? 2 : 0;
    return sign[1] == '&' || strcmp(sign + 1, "/dev/null") == 0 ? 1 : 0;
}

/* How many words, from this one, are an option that does not change what is asked. */
static guint option_words(const char *word, bool is_search)
{
    static const char *const amounts[] = {"-A", "-B", "-C", "-m", "--context", "--max-count", NULL};
    if (word[0] != '-' || !word[1])
        return 0;
    /* A value says which page, which test or which file. */
    if (!is_search)
        return strpbrk(word, "0123456789=/.'\"") ? 0 : 1;
    if (g_str_has_prefix(word, "--include") || g_str_has_prefix(word, "--glob") ||
        g_str_has_prefix(word, "--type") || g_str_has_prefix(word, "--regexp="))
        return 0;
    return g_strv_contains(amounts, word) ? 2 : 1;
}

static void append_stage(GString *out, const struct stage *stage)
{
    guint first = search_words(stage);
    bool is_search = first > 0;
    if (is_search)
        g_string_append(out, "grep ");
    for (guint i = first, operands = 0; i < stage->words->len;) {
        const char *word = word_at(stage, i);
        guint noise = silencing_words(word, word_at(stage, i + 1)) + option_words(word, is_search);
        i += MAX(noise, 1);
        if (noise)
            continue;
        g_autofree char *unquoted = g_shell_unquote(word, NULL);
        g_autofree char *plain = path_category(unquoted ? unquoted : word);
        /* A search starts from "." whether or not it says so. */
        if (!is_search || !operands++ || strcmp(plain, ".") != 0)
            g_string_append_printf(out, "%s ", plain);
    }
}

static bool shortens(const struct stage *stage)
{
    return strcmp(word_at(stage, 0), "head") == 0 || strcmp(word_at(stage, 0), "tail") == 0;
}

/* "| tail -n +100" and "| head -200 | tail -100" choose a page, which is not noise. */
static bool only_shortens(const struct stage *stage)
{
    EACH_IN (char, word, stage->words)
        if (strchr(word, '+'))
            return false;
    return shortens(stage) && strcmp(stage->next, "|") != 0;
}

char *shell_category(const char *command)
{
    /* A here-document is content, in which every quote and dash counts. */
    if (strstr(command, "<<"))
        return g_strdup(command);
    GString *out = g_string_new(NULL);
    const char *before = ";";
    bool is_fallback = false;
    while (*command) {
        g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
        struct stage stage = {words};
        command = read_stage(command, &stage);
        bool is_piped = strcmp(before, "|") == 0;
        is_fallback = strcmp(before, "||") == 0 || (is_fallback && is_piped);
        bool is_noise = is_piped && only_shortens(&stage);
        if (words->len && !is_fallback && !is_noise) {
            if (out->len)
                g_string_append_printf(out, "%s ", before);
            append_stage(out, &stage);
        }
        before = stage.next;
    }
    return g_strchomp(g_string_free(out, FALSE));
}
