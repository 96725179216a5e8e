#include "actors/tools/builtin/ripgrep.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "actors/runtime/child/child.h"
#include "actors/tools/sandbox/mounts.h"
#include "actors/tools/sandbox/repository.h"
#include "common/base/each.h"
#include "common/host/distribution.h"

#define POLL_MS 20
/* What a pipe takes without blocking, less room for the path's own rules. */
#define RULES_BYTES_MAX (32 * KIB)

/* PATH is not searched, since a model may be able to write to one of its folders. */
static const char *const places[] = {"/usr/bin/rg", "/usr/local/bin/rg",
                                     "/run/current-system/sw/bin/rg"};

bool ripgrep_is_installed(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (access(places[i], X_OK) == 0)
            return true;
    return false;
}

static const char *find_program(struct file_call *call)
{
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (access(places[i], X_OK) == 0 && !scan_distrusts(call->scan, places[i]))
            return places[i];
    error_set(&call->why,
              "This tool needs ripgrep in /usr/bin or /usr/local/bin. A person can "
              "install it with `%s ripgrep`.",
              distribution_install_command());
    return NULL;
}

static void append_rule(GString *rules, const char *before, const char *path, size_t length,
                        const char *after)
{
    g_string_append(rules, before);
    for (const char *at = path; at < path + length; at++) {
        if (strchr("\\*?[]{} ", *at))
            g_string_append_c(rules, '\\');
        g_string_append_c(rules, *at == '\n' ? '?' : *at);
    }
    g_string_append(rules, after);
}

/* ripgrep never ignores a folder that it is given. So it starts from the workspace, and rules of
 * the lowest rank lead it to the call's folder, unless the project's own rules ignore that. */
static GString *scope_rules(const struct file_call *call, bool includes_dependencies)
{
    GString *rules =
        g_string_new(includes_dependencies ? ".git\n" : ".git\nnode_modules/\n__pycache__/\n");
    EACH_VALUE (const char, folder, call->scan->virtualenvs) {
        if (!includes_dependencies && rules->len < RULES_BYTES_MAX &&
            path_holds(call->path, folder) && !g_str_equal(call->path, folder)) {
            const char *relative = file_relative(call, folder);
            append_rule(rules, "/", relative, strlen(relative), "/\n");
        }
    }
    const char *path = call->path + strlen(call->scan->workspace);
    for (size_t length = 0; path[length];) {
        append_rule(rules, "", path, length, "/*\n");
        length += 1 + strcspn(path + length + 1, "/");
        append_rule(rules, "!", path, length, "/\n");
    }
    return rules;
}

static void add_options(GPtrArray *argv, struct file_call *call, const struct ripgrep_query *query)
{
    ADD_ARGUMENTS(argv, "--no-config", "--no-messages", "--hidden", "--null", "--threads=1",
                  "--no-ignore-dot", "--ignore-file=/dev/stdin");
    if (query->includes_ignored)
        ADD_ARGUMENTS(argv, "--no-ignore-vcs");
    else if (!repository_find(call->scan).top)
        ADD_ARGUMENTS(argv, "--no-require-git", "--no-ignore-parent");
    if (query->extension)
        ADD_ARGUMENTS(argv,
                      arena_printf(call->scan->arena, "--type-add=wanted:*.%s", query->extension),
                      "--type=wanted");
    if (query->pattern)
        ADD_ARGUMENTS(argv, "--sort=path", "--engine=auto", "--crlf", "--line-number",
                      "--max-columns=1", query->ignores_case ? "-i" : "-s", "-e", query->pattern);
    else
        ADD_ARGUMENTS(argv, "--files");
    ADD_ARGUMENTS(argv, "--", ".");
}

/* Takes the whole records out of the output. Each is a path and a NUL, and for a match then the
 * line's number and the rest of a line. False if the query is over. */
static bool pass_on(struct file_call *call, const struct ripgrep_query *query, GString *output)
{
    char *at = output->str, *end = output->str + output->len;
    for (char *nul; (nul = memchr(at, '\0', (size_t)(end - at)));) {
        char *last = query->pattern ? memchr(nul, '\n', (size_t)(end - nul)) : nul;
        if (!last)
            break;
        /* A warning about a binary file is a line with no NUL, which then precedes the path. */
        const char *after_warning = g_strrstr(at, "\n./");
        const char *name = after_warning ? after_warning + 1 : at;
        g_autofree char *path = g_strconcat(call->scan->workspace, name + (*name == '.'), NULL);
        if (path_holds(call->path, path) &&
            !query->found(query->context, path, query->pattern ? strtoul(nul + 1, NULL, 10) : 0))
            return false;
        at = last + 1;
    }
    g_string_erase(output, 0, at - output->str);
    return true;
}

/* True if it was read to its end. */
static bool read_output(struct file_call *call, const struct ripgrep_query *query, int fd)
{
    g_autoptr(GString) output = g_string_new(NULL);
    while (time_limit_allows(&call->time_limit)) {
        char bytes[64 * KIB];
        poll(&(struct pollfd){fd, POLLIN}, 1, POLL_MS);
        ssize_t size = read(fd, bytes, sizeof bytes);
        if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
            return true;
        if (size > 0 && !pass_on(call, query, g_string_append_len(output, bytes, size)))
            break;
    }
    return false;
}

int ripgrep_run(struct file_call *call, const struct ripgrep_query *query)
{
    const char *program = find_program(call);
    if (!program)
        return -1;
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    ADD_ARGUMENTS(argv, program);
    add_options(argv, call, query);
    struct child_spec spec = {call->tool_context->guardian,
                              {(const char *const *)argv->pdata, argv->len},
                              call->scan->workspace,
                              .keep_fd = call->tool_context->keep_fd};
    struct child *child = child_start(&spec, false, &call->why);
    if (!child)
        return -1;
    g_autoptr(GString) rules = scope_rules(call, query->includes_dependencies);
    bool has_rules = write(child_fds(child)->input, rules->str, rules->len) == (ssize_t)rules->len;
    child_close_input(child);
    bool has_ended = !has_rules || read_output(call, query, child_fds(child)->output);
    struct child_result result = {.errors = capture_create(KIB)};
    child_stop(&child, has_ended ? CHILD_TERM_GRACE_MS : 0, &result);
    g_autofree char *complaint = capture_text(result.errors, NULL);
    /* It exits with 2 for an unreadable file too, but has been told to say nothing of those. */
    bool failed = !has_rules || result.end != CHILD_EXITED || (result.code == 2 && *complaint);
    if (has_ended && failed)
        error_set(&call->why, "ripgrep %s. %s", child_result_describe(&result, call->scan->arena),
                  complaint);
    child_result_clear(&result);
    return has_ended && failed ? -1 : 0;
}

static bool note_file(void *context, UNUSED const char *path, UNUSED size_t line)
{
    *(bool *)context = true;
    return false;
}

int ripgrep_ignores_folder(struct file_call *call)
{
    bool has_file = false;
    if (ripgrep_run(call, &(struct ripgrep_query){.found = note_file, .context = &has_file}) < 0)
        return -1;
    return !has_file;
}
