#include "common/pipeline/shell_words.h"

#include <string.h>

#define BLANKS " \t"
#define WORD_ENDS " \t\n;|&"
#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

/* The readers take the text where it stands, and return what follows, or NULL if they refuse it. */

static const char *read_single_quoted(const char *at, GString *word)
{
    const char *end = strchr(at, '\'');
    if (!end)
        return NULL;
    g_string_append_len(word, at, end - at);
    return end + 1;
}

static const char *read_double_quoted(const char *at, GString *word)
{
    for (; *at != '"'; at++) {
        if (!*at || *at == '$' || *at == '`' || (*at == '\\' && at[1] == '\n'))
            return NULL;
        if (*at == '\\' && at[1] && strchr("$`\"\\", at[1]))
            at++;
        g_string_append_c(word, *at);
    }
    return at + 1;
}

static const char *read_word(const char *at, GString *word, bool *expands)
{
    if (*at == '#')
        return NULL;
    while (at && *at && !strchr(WORD_ENDS, *at)) {
        char character = *at++;
        if (character == '\'') {
            at = read_single_quoted(at, word);
        } else if (character == '"') {
            at = read_double_quoted(at, word);
        } else if (character == '\\' && *at && *at != '\n') {
            g_string_append_c(word, *at++);
        } else if (strchr("\\$`()<>", character)) {
            return NULL;
        } else {
            *expands |= strchr("*?[{~", character) != NULL;
            g_string_append_c(word, character);
        }
    }
    return at;
}

static bool starts_with_assignment(const char *at)
{
    size_t length = strspn(at, NAME_CHARACTERS);
    return length > 0 && !g_ascii_isdigit(*at) && at[length] == '=';
}

/* Whether the words after the assignments do more than start one program with its arguments. */
static bool has_hidden_meaning(const struct shell_word *words, size_t count)
{
    /* Reserved words, and the builtins that run a substitution that they find in a quoted
     * argument, as `let 'a[$(id)]'` does. */
    static const char *const special[] = {
        "!",       "]]",   "}",         "case",     "coproc",   "do",     "done", "elif",
        "else",    "esac", "fi",        "for",      "function", "if",     "in",   "select",
        "then",    "time", "until",     "while",    "declare",  "export", "let",  "local",
        "mapfile", "read", "readarray", "readonly", "typeset",  "unset",  "wait", NULL};
    const char *program = words[0].text;
    if (words[0].expands || strchr(program, '=') || g_strv_contains(special, program))
        return true;
    /* These do the same with the name that follows -v. */
    if (g_str_equal(program, "test") || g_str_equal(program, "[") || g_str_equal(program, "printf"))
        for (size_t i = 1; i < count; i++)
            if (words[i].expands || g_str_has_prefix(words[i].text, "-v"))
                return true;
    return false;
}

static const char *read_command(const char *at, struct shell_command *command, struct arena *arena)
{
    g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(struct shell_word));
    g_autoptr(GString) text = g_string_new(NULL);
    size_t assignments = 0;
    while (*(at += strspn(at, BLANKS)) && !strchr(WORD_ENDS, *at)) {
        struct shell_word word = {.assigns =
                                      assignments == words->len && starts_with_assignment(at)};
        if (!(at = read_word(at, g_string_truncate(text, 0), &word.expands)))
            return NULL;
        word.text = arena_text(arena, text->str);
        assignments += word.assigns;
        g_array_append_val(words, word);
    }
    command->count = words->len;
    command->items = arena_adopt(arena, g_array_steal(words, NULL));
    if (assignments == command->count ||
        has_hidden_meaning(command->items + assignments, command->count - assignments))
        return NULL;
    return at;
}

static const char *read_operator(const char *at)
{
    bool needs_more = *at == '|' || *at == '&';
    if (g_str_has_prefix(at, "&&") || g_str_has_prefix(at, "||"))
        at += 2;
    else if (*at == '&')
        return NULL;
    else if (*at)
        at++;
    at += strspn(at, BLANKS "\n");
    return needs_more && !*at ? NULL : at;
}

struct shell_line shell_line_parse(const char *text, struct arena *arena)
{
    g_autoptr(GArray) commands = g_array_new(FALSE, FALSE, sizeof(struct shell_command));
    const char *at = text + strspn(text, BLANKS "\n");
    do {
        struct shell_command command;
        if (!(at = read_command(at, &command, arena)))
            break;
        g_array_append_val(commands, command);
        at = read_operator(at);
    } while (at && *at);
    size_t count = commands->len;
    return (struct shell_line){arena_adopt(arena, g_array_steal(commands, NULL)), count,
                               at != NULL};
}

const char *shell_next_character(const char *at, char *quote)
{
    if (*at == '\\' && *quote != '\'' && at[1])
        return at + 2;
    if (*at == *quote)
        *quote = 0;
    else if (!*quote && (*at == '\'' || *at == '"'))
        *quote = *at;
    return at + 1;
}
