/* reference_completion.c - what bash and zsh offer for each word. Placeholders in the usage decide
 * it. */
#include "actors/cli/reference.h"

#include <string.h>

/* "/f" for files, "/d" for directories, words between spaces, or "" for nothing. */
static char *offer_for(const char *placeholder)
{
    if (g_regex_match_simple("\\b(FILE|PATH|TABLE|CASES)\\b", placeholder, 0, 0))
        return g_strdup("/f");
    if (g_regex_match_simple("\\bDIR\\b", placeholder, 0, 0))
        return g_strdup("/d");
    g_auto(GStrv) choices = g_strsplit(g_ascii_islower(*placeholder) ? placeholder : "", "|", 0);
    for (char **choice = choices; *choice; choice++)
        (*choice)[strcspn(*choice, " ")] = '\0';
    return g_strjoinv(" ", choices);
}

static GStrv operand_placeholders(const struct cli_command *command)
{
    return g_strsplit(command->operands, " ", has_verbs(command) ? 1 : 0);
}

static void add_quoted(GString *script, const char *before, const char *text)
{
    g_autofree char *quoted = g_shell_quote(text);
    g_string_append_printf(script, "%s%s", before, quoted);
}

static void add_bash_command(GString *script, const struct cli_command *command)
{
    g_string_append_printf(script, "    %s)\n        flags=(", command->name);
    g_autofree struct flag_usage *flags = options_usage(command);
    for (const struct flag_usage *flag = flags; flag->name; flag++)
        g_string_append_printf(script, " --%s", flag->name);
    g_string_append(script, " )\n        offers=(");
    for (const struct flag_usage *flag = flags; flag->name; flag++) {
        if (!*flag->placeholder)
            continue;
        g_autofree char *offer = offer_for(flag->placeholder);
        g_string_append_printf(script, " [--%s]", flag->name);
        add_quoted(script, "=", offer);
    }
    g_auto(GStrv) operands = operand_placeholders(command);
    for (size_t i = 0; operands[i]; i++) {
        g_autofree char *offer = offer_for(operands[i]);
        g_string_append_printf(script, " [%zu]", i + 1);
        add_quoted(script, "=", offer);
    }
    g_string_append(script, " )\n        ;;\n");
}

char *completion_for_bash(struct cli_commands commands)
{
    GString *script = g_string_new("\n_troupe_table() {\n    commands=(");
    EACH (command, commands)
        g_string_append_printf(script, " %s", command->name);
    g_string_append(script, " )\n    case $1 in\n");
    EACH (command, commands)
        add_bash_command(script, command);
    g_string_append(script, "    esac\n}\n");
    return g_string_free(script, FALSE);
}

static void add_escaped_for_zsh(GString *spec, const char *text)
{
    for (; *text; text++)
        g_string_append_printf(spec, "%s%c", strchr("\\[]:", *text) ? "\\" : "", *text);
}

/* The ":message:action" that ends a specification for _arguments. */
static void add_zsh_value(GString *spec, const char *placeholder)
{
    g_autofree char *offer = offer_for(placeholder);
    g_string_append_c(spec, ':');
    add_escaped_for_zsh(spec, placeholder);
    if (*offer == '/')
        g_string_append(spec, g_str_equal(offer, "/d") ? ":_files -/" : ":_files");
    else /* an empty list, since a blank action would keep flags from being inserted there */
        g_string_append_printf(spec, ":(%s)", offer);
}

static void add_zsh_command(GString *script, const struct cli_command *command)
{
    g_string_append_printf(script, "%s)\n    _arguments -S", command->name);
    g_autoptr(GString) spec = g_string_new(NULL);
    g_autofree struct flag_usage *flags = options_usage(command);
    for (const struct flag_usage *flag = flags; flag->name; flag++) {
        g_string_printf(spec, "%s--%s%s[", flag->repeats ? "*" : "", flag->name,
                        *flag->placeholder ? "=" : "");
        add_escaped_for_zsh(spec, flag->help);
        g_string_append_c(spec, ']');
        if (*flag->placeholder)
            add_zsh_value(spec, flag->placeholder);
        add_quoted(script, " \\\n        ", spec->str);
    }
    g_auto(GStrv) operands = operand_placeholders(command);
    for (size_t i = 0; i < command->operands_most; i++) {
        g_string_printf(spec, "%zu", i + 1);
        add_zsh_value(spec, i < g_strv_length(operands) ? operands[i] : "ARGUMENT");
        add_quoted(script, " \\\n        ", spec->str);
    }
    g_string_append(script, "\n    ;;\n");
}

char *completion_for_zsh(struct cli_commands commands)
{
    GString *script = g_string_new("#compdef troupe\n\nlocal -a troupe_commands=(");
    EACH (command, commands) {
        g_autofree char *entry = g_strconcat(command->name, ":", command->summary, NULL);
        add_quoted(script, "\n    ", entry);
    }
    g_string_append(script, "\n)\n"
                            "if [[ $CURRENT == 2 && $PREFIX == -* ]]; then\n"
                            "    compadd -- --help --version\n"
                            "    return\n"
                            "elif [[ $CURRENT == 2 || $CURRENT == 3 && $words[2] == help ]]; then\n"
                            "    _describe command troupe_commands\n"
                            "    return\n"
                            "fi\n"
                            "shift words\n"
                            "(( CURRENT-- ))\n"
                            "case $words[1] in\n");
    EACH (command, commands)
        add_zsh_command(script, command);
    g_string_append(script, "esac\n");
    return g_string_free(script, FALSE);
}
