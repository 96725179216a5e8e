#include "actors/cli/request.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "common/base/limits.h"
#include "common/base/reveal.h"
#include "common/base/text.h"

/* Puts a bar before every line that a model wrote, so that none can pass for troupe's own output.
 * Hidden characters in `shown` must already be made visible, even for a pipe, which most likely
 * ends in a pager. Frees `shown`. */
static void print_quoted(FILE *stream, char sign, char *shown)
{
    enum style style = sign == '+' ? GREEN : (sign == '-' ? RED : PLAIN);
    const char *end = shown;
    do {
        const char *line = end;
        end = strchrnul(line, '\n');
        print(stream, DIM, "  │ ");
        print(stream, style, "%s%.*s", (char[]){sign, '\0'}, (int)(end - line), line);
        print(stream, PLAIN, "\n");
    } while (*end++);
    g_free(shown);
}

/* The first column of each line is the diff's own. */
static void print_diff(FILE *stream, const char *diff)
{
    for (const char *line = diff, *end; *line; line = *end ? end + 1 : end) {
        end = strchrnul(line + 1, '\n');
        g_autofree char *content = g_strndup(line + 1, (size_t)(end - line - 1));
        print_quoted(stream, *line, reveal_text(content));
    }
}

static void use_as_input(void *fd)
{
    dup2(*(const int *)fd, STDIN_FILENO);
}

/* NULL unless the path names a text file in the workspace. Caller frees. */
static char *diff_against_file(const char *workspace, const char *path, const char *content)
{
    /* On a fleet, the file is on another host. */
    if (!g_path_is_absolute(workspace))
        return NULL;
    g_autofree char *joined = g_canonicalize_filename(path, workspace);
    g_autofree char *real = realpath(joined, NULL);
    g_autofree char *inside = g_strconcat(workspace, "/", NULL);
    g_autofree char *base = real ? g_path_get_basename(real) : NULL;
    struct stat status;
    if (!real || !g_str_has_prefix(real, inside) || g_str_has_prefix(base, ".env") ||
        strstr(path, "..") || stat(real, &status) < 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size > TEXT_BYTES_MAX)
        return NULL;
    int fd = memfd_create("content", MFD_CLOEXEC);
    g_autofree char *output = NULL;
    int ended = -1;
    if (pwrite(fd, content, strlen(content), 0) == (ssize_t)strlen(content))
        g_spawn_sync(NULL,
                     (char *[]){"diff", "-u", "--label=now", "--label=after", real, "-", NULL},
                     (char *[]){NULL}, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL,
                     use_as_input, &fd, &output, NULL, &ended, NULL);
    close(fd);
    bool differs =
        WIFEXITED(ended) && WEXITSTATUS(ended) == 1 && g_str_has_prefix(output, "--- now");
    return differs ? text_from_bytes(output, strlen(output)) : NULL;
}

static bool print_as_change(FILE *stream, const char *tool, const char *name,
                            const json_t *arguments, const char *workspace)
{
    const char *text = json_string_value(json_object_get(arguments, name));
    const char *path = json_string_value(json_object_get(arguments, "path"));
    if (!text || !*text || !path)
        return false;
    if (g_str_equal(tool, "write_file") && g_str_equal(name, "content")) {
        g_autofree char *diff = diff_against_file(workspace, path, text);
        if (diff)
            print_diff(stream, diff);
        else
            print_quoted(stream, '+', reveal_text(text));
        return true;
    }
    if (!g_str_equal(tool, "edit_file") ||
        (!g_str_equal(name, "old_text") && !g_str_equal(name, "new_text")))
        return false;
    print_quoted(stream, g_str_equal(name, "old_text") ? '-' : '+', reveal_text(text));
    return true;
}

static void print_call(FILE *stream, const char *tool, const char *text, const char *workspace)
{
    g_autofree char *title = reveal_line(tool);
    g_autoptr(json_t) arguments = json_read(text, JSON_REJECT_DUPLICATES, NULL);
    print(stream, BOLD, "  %s\n", title);
    if (!json_is_object(arguments))
        print_quoted(stream, 0, reveal_text(text));
    const char *name;
    json_t *value;
    json_object_foreach (arguments, name, value)
        if (!print_as_change(stream, tool, name, arguments, workspace))
            print_quoted(stream, 0, reveal_argument(name, value));
}

bool request_wants_text(const struct approval_row *request)
{
    return request->kind == APPROVAL_QUESTION &&
           (!request->elicitation || request->elicitation->form);
}

static void print_form(FILE *stream, const char *text)
{
    g_autoptr(json_t) form = json_read(text, 0, NULL);
    json_t *fields = json_object_get(form, "properties");
    print(stream, PLAIN, "  %s\n",
          json_object_size(fields) == 1 ? "Give this value:"
                                        : "Give a JSON object with these fields:");
    const char *name;
    json_t *field;
    json_object_foreach (fields, name, field)
        print_quoted(stream, 0, reveal_argument(name, field));
}

static void print_possible_answers(FILE *stream, const struct approval_row *request)
{
    const struct elicitation *elicitation = request->elicitation;
    for (size_t i = 0; i < request->choices.count; i++) {
        g_autofree char *choice = reveal_line(request->choices.items[i]);
        print(stream, PLAIN, "  %zu. %s\n", i + 1, choice);
    }
    if (elicitation && elicitation->form && !request->choices.count)
        print_form(stream, elicitation->form);
    if (elicitation && elicitation->url) {
        print(stream, PLAIN, "  If you trust it, open this page yourself, and then approve:\n");
        print_quoted(stream, 0, reveal_line(elicitation->url));
    }
}

void request_print(FILE *stream, const struct approval_row *request)
{
    static const char *const wishes[] = {[APPROVAL_REPLY] = "has a reply for review",
                                         [APPROVAL_TOOL] = "asks to run a tool",
                                         [APPROVAL_PLAN] = "asks to run a plan",
                                         [APPROVAL_QUESTION] = "has a question"};
    g_autofree char *workspace = reveal_line(request->workspace);
    if (request->parent)
        print(stream, BOLD, "%s, working for %s, %s", request->agent, request->parent,
              wishes[request->kind]);
    else
        print(stream, BOLD, "%s %s", request->agent, wishes[request->kind]);
    print(stream, DIM, " · request %s · run %s · in %s\n", request->id, request->run, workspace);
    if (request->caution)
        print(stream, RED, "  %s\n", request->caution);
    if (request->elicitation)
        print(stream, PLAIN, "  The MCP server %s asks:\n", request->elicitation->server);
    if (request->text && !*request->text)
        print(stream, DIM, "  (no output)\n");
    else if (request->text)
        print_quoted(stream, 0, reveal_text(request->text));
    print_possible_answers(stream, request);
    if (request->tool && request->arguments)
        print_call(stream, request->tool, request->arguments, request->workspace);
    EACH (call, request->calls)
        print_call(stream, call->tool, call->arguments, request->workspace);
}
