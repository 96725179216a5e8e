/* reference_manual.c - the pages of section 1, in roff. */
#include "actors/cli/reference.h"

#include <string.h>

/* Unescaped, these would be typeset as characters that a shell does not take. */
static void add_text(GString *page, const char *text)
{
    static const char special[] = "\\-'`~^";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ti", "\\(ha"};
    if (*text == '.')
        g_string_append(page, "\\&");
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            g_string_append(page, escapes[found - special]);
        else
            g_string_append_c(page, *text);
    }
}

/* Each @ in the roff stands for the next text. */
static void add_filled(GString *page, const char *roff, const char *const *texts)
{
    for (; *roff; roff++)
        if (*roff == '@')
            add_text(page, *texts++);
        else
            g_string_append_c(page, *roff);
}
#define add(page, roff, ...) add_filled((page), (roff), (const char *[]){__VA_ARGS__})

static GString *start_page(const char *name, const char *summary)
{
    GString *page = g_string_new(NULL);
    g_autofree char *title = g_ascii_strup(name, -1);
    add(page, ".TH @ 1 \"\" \"troupe @\" \"troupe manual\"\n.nh\n.ad l\n.SH NAME\n@ \\- @\n", title,
        TROUPE_VERSION, name, summary);
    return page;
}

static char *finish_page(GString *page, const char *other_page)
{
    add(page,
        ".SH SEE ALSO\n.BR @\n.PP\nThe full manual is installed in \\fIshare/doc/troupe/docs\\fR, "
        "under the same prefix as this page.\nSee \\fIcli.md\\fR there.\n",
        other_page);
    return g_string_free(page, FALSE);
}

char *manual_overview(struct cli_commands commands)
{
    GString *page = start_page("troupe", "run pipelines of LLM agents and commands");
    g_string_append(page, ".SH SYNOPSIS\n\\fBtroupe\\fR \\fICOMMAND\\fR [options]\n"
                          ".SH DESCRIPTION\nEach participant of a pipeline is its own process.\n"
                          "A broker journals every step, so a run that is stopped can be resumed.\n"
                          "The journal is in \\fB$TROUPE_HOME\\fR, by default "
                          "\\fI$XDG_STATE_HOME/troupe\\fR.\n"
                          ".SH COMMANDS\n");
    EACH (command, commands)
        add(page, ".TP\n.BR troupe\\-@ (1)\n@.\n", command->name, command->summary);
    g_string_append_printf(page,
                           ".SH EXIT STATUS\n.TP\n%d\nDone.\n"
                           ".TP\n%d\nFailed, refused, cancelled, or paused for another reason.\n"
                           ".TP\n%d\nBad usage, a bad file or a missing key. Nothing was run.\n"
                           ".TP\n%d\nStopped by a budget.\n"
                           ".TP\n%d\nWaiting for approval, with no terminal to ask on.\n"
                           ".TP\n%d\nInterrupted.\n",
                           EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_BUDGET, EXIT_WAITING,
                           EXIT_INTERRUPTED);
    return finish_page(page, "troupe-pipeline (5)");
}

char *manual_page(const struct cli_command *command)
{
    g_autofree char *name = g_strconcat("troupe-", command->name, NULL);
    GString *page = start_page(name, command->summary);
    g_string_append(page, ".SH SYNOPSIS\n");
    g_auto(GStrv) forms = g_strsplit(command->operands, "|", has_verbs(command) ? 0 : 1);
    if (!*forms)
        add(page, "\\fBtroupe @\\fR [options]\n", command->name);
    for (char **form = forms; *form; form++)
        add(page, "\\fBtroupe @\\fR [options] @\n.br\n", command->name, *form);
    g_string_append(page, ".SH OPTIONS\n");
    g_autofree struct flag_usage *flags = options_usage(command);
    for (const struct flag_usage *flag = flags; flag->name; flag++)
        add(page, ".TP\n\\fB\\-\\-@\\fR@\\fI@\\fR\n@\n", flag->name, *flag->placeholder ? " " : "",
            flag->placeholder, flag->help);
    return finish_page(page, "troupe (1)");
}
