#include "actors/tools/builtin/findings.h"

#include <fnmatch.h>
#include <string.h>

#include "common/base/text.h"

/* Braces multiply. Choices past this many match nothing. */
#define GLOB_TRIES_MAX 256

bool findings_exclude(const struct findings *findings, const char *path, bool is_folder)
{
    return name_is_git(path_name(path)) ||
           strcasestr(path + strlen(findings->call->path), "/.git/") ||
           policy_access(findings->call->scan->policy, path, is_folder) == ACCESS_HIDDEN;
}

/* A glob with a slash is for the path, from the workspace or from the folder that was named. */
static bool fits_plain_glob(const struct file_call *call, const char *path, const char *given)
{
    if (fnmatch(given, path_name(path), 0) == 0)
        return true;
    if (!strchr(given, '/'))
        return false;
    g_auto(GStrv) parts = g_strsplit(g_str_has_prefix(given, "./") ? given + 2 : given, "**/", -1);
    g_autofree char *glob = g_strjoinv("*", parts);
    return fnmatch(glob, file_relative(call, path), 0) == 0 ||
           fnmatch(glob, path + strlen(call->path) + 1, 0) == 0;
}

/* Tries each choice of the first innermost {a,b}, which fnmatch does not know. */
static bool fits_choices(const struct file_call *call, const char *path, const char *glob,
                         int *tries_left)
{
    if ((*tries_left)-- <= 0)
        return false;
    const char *comma = strchr(glob, ',');
    const char *end = comma ? strchr(comma, '}') : NULL;
    const char *start = end ? g_strrstr_len(glob, end - glob, "{") : NULL;
    if (!start)
        return fits_plain_glob(call, path, glob);
    g_autofree char *list = g_strndup(start + 1, (size_t)(end - start - 1));
    g_auto(GStrv) choices = g_strsplit(list, ",", -1);
    for (char **choice = choices; *choice && *tries_left > 0; choice++) {
        g_autofree char *chosen =
            g_strdup_printf("%.*s%s%s", (int)(start - glob), glob, *choice, end + 1);
        if (fits_choices(call, path, chosen, tries_left))
            return true;
    }
    return false;
}

bool findings_fit_glob(const struct findings *findings, const char *path)
{
    int tries_left = GLOB_TRIES_MAX;
    return !findings->glob || fits_choices(findings->call, path, findings->glob, &tries_left);
}

void findings_add(struct findings *findings, const char *path, const char *rest)
{
    const struct file_call *call = findings->call;
    const char *shown =
        path_holds(call->scan->workspace, path) ? file_relative(call, path) : call->given;
    g_autofree char *valid = text_from_bytes(shown, strlen(shown));
    g_autofree char *name = text_line_for_terminal(valid);
    findings->is_full |= call->out->len + strlen(name) + strlen(rest) >= BODY_BYTES_MAX;
    if (!findings->is_full)
        g_string_append_printf(call->out, "%s%s\n", name, rest);
}
