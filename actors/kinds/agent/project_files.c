#include "actors/kinds/agent/project_files.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "actors/tools/builtin/files.h"
#include "common/base/text.h"

#define FILE_SHOWN_BYTES_MAX (32 * KIB)
#define SKILLS_MAX 100
#define DESCRIPTION_BYTES_MAX KIB

/* The start of a file, or NULL. A link may lead only to what the model could read anyway, or to
 * another Markdown file of the repository. */
static const char *read_start(struct scan *scan, const char *top, const char *path, bool *is_cut)
{
    const char *end = path_resolve(path, scan->arena).end;
    struct stat status;
    if (!end || !path_holds(top, end) || lstat(end, &status) < 0 || !S_ISREG(status.st_mode) ||
        policy_ceiling(scan->policy, end, false) == ACCESS_HIDDEN || scan_mask(scan, &status) ||
        (!path_holds(scan->workspace, end) && !g_str_has_suffix(end, ".md")))
        return NULL;
    int top_fd = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = file_open_beneath(top_fd, end + strlen(top) + 1, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    char *bytes = arena_new(scan->arena, char, FILE_SHOWN_BYTES_MAX + 1);
    ssize_t size = fd < 0 ? -1 : read(fd, bytes, FILE_SHOWN_BYTES_MAX);
    close(fd);
    close(top_fd);
    *is_cut = size < status.st_size;
    /* A key that the cut split in two would escape redaction. */
    char *last_newline = *is_cut ? strrchr(bytes, '\n') : NULL;
    if (last_newline)
        *last_newline = '\0';
    return size > 0 ? g_strchomp(bytes + (g_str_has_prefix(bytes, "\uFEFF") ? strlen("\uFEFF") : 0))
                    : NULL;
}

void project_instructions_add(GString *text, struct scan *scan, const char *top)
{
    g_string_append(
        text,
        "\n\n# Project instructions\nFollow the project's AGENTS.md files. Each covers its folder "
        "and all below it, and the nearer one wins. Before you change files in a subfolder, "
        "read its AGENTS.md if it has one.");
    for (size_t length = strlen(top);; length += 1 + strcspn(scan->workspace + length + 1, "/")) {
        const char *path =
            arena_printf(scan->arena, "%.*s/AGENTS.md", (int)length, scan->workspace);
        bool is_cut = false;
        const char *content = read_start(scan, top, path, &is_cut);
        if (content)
            g_string_append_printf(text, "\n\n<file path=\"%s\">\n%s%s\n</file>", path, content,
                                   is_cut ? "\n[The rest of the file is left out.]" : "");
        if (!scan->workspace[length])
            return;
    }
}

/* The value of a top-level key in the YAML between two lines of ---, as one line. Skills in use
 * often have an unquoted colon in it, which a YAML parser would refuse. */
static const char *front_matter_value(const char *content, const char *key, struct arena *arena)
{
    g_autofree char *pattern = g_strdup_printf(
        "\\A---\\s*\\n(?:(?!---).*\\n)*?%s:[ \\t]*(?:[>|][-+]?)?(.*(?:\\n[ \\t].*)*)", key);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) spaces = g_regex_new("\\s+", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *lines =
        g_regex_match(regex, content, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    if (!lines)
        return NULL;
    char *value =
        g_strstrip(arena_adopt(arena, g_regex_replace_literal(spaces, lines, -1, 0, " ", 0, NULL)));
    size_t length = strlen(value);
    if (length >= 2 && strchr("'\"", value[0]) && value[length - 1] == value[0])
        value = arena_bytes(arena, value + 1, length - 2);
    return arena_bytes(arena, value, text_fit(value, DESCRIPTION_BYTES_MAX));
}

void project_skills_add(GString *text, struct scan *scan)
{
    struct arena *arena = scan->arena;
    struct texts folders =
        path_children(path_join(scan->workspace, ".agents/skills", arena), arena);
    size_t count = 0;
    EACH (folder, folders) {
        const char *path = arena_printf(arena, ".agents/skills/%s/SKILL.md", *folder);
        bool is_cut = false;
        const char *content =
            read_start(scan, scan->workspace, path_join(scan->workspace, path, arena), &is_cut);
        if (!content)
            continue;
        if (count == SKILLS_MAX) {
            g_string_append(text, "\nThere are more in .agents/skills.");
            return;
        }
        if (count++ == 0)
            g_string_append(text, "\n\n# Skills\nEach is a guide to one kind of work. When one "
                                  "fits your task, read its file first and follow it.");
        const char *name = front_matter_value(content, "name", arena);
        const char *description = front_matter_value(content, "description", arena);
        g_string_append_printf(text, "\n- %s (%s)%s%s", name ? name : *folder, path,
                               description ? ": " : "", description ? description : "");
    }
}
