/* find.c - the list_files and search_files tools. */
#include "actors/tools/builtin/line_reader.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"

#define LISTED_MAX 500
#define MATCHES_MAX 200
/* Braces multiply. Choices past this many match nothing. */
#define GLOB_TRIES_MAX 256
/* Of a matching line, around the match. */
#define SHOWN_BYTES_MAX 400
#define SHOWN_BYTES_BEFORE 100
#define PATTERN_BYTES_MAX (4 * KIB)
/* PCRE2 counts its steps afresh at each place where it tries a pattern. This tries every place in
 * one anchored match, so that the limit holds for the whole line. */
#define BOUNDED_PATTERN "(*LIMIT_MATCH=300000)(?s:.*?)\\K(?:%s\\E)"

struct search {
    struct file_call *call;
    const char *glob;
    size_t count;
    bool full;
    /* list_files */
    int depth;
    bool deeper;
    /* search_files */
    GRegex *regex;
    size_t lines_unsearched, folders_passed;
};

/* They are seldom what is looked for, and would crowd out the rest. */
static bool holds_dependencies(const struct walk_entry *entry)
{
    static const char *const names[] = {"node_modules", "__pycache__", NULL};
    if (entry->type != DT_DIR)
        return false;
    g_autofree char *settings = g_build_filename(entry->name, "pyvenv.cfg", NULL);
    return g_strv_contains(names, entry->name) ||
           faccessat(entry->folder_fd, settings, F_OK, 0) == 0;
}

static bool is_left_out(const struct search *search, const struct walk_entry *entry)
{
    return name_is_git(entry->name) || policy_access(search->call->scan->policy, entry->path,
                                                     entry->type == DT_DIR) == ACCESS_HIDDEN;
}

/* A glob with a slash is for the path, from the workspace or from the folder that was named. */
static bool fits_plain_glob(const struct search *search, const struct walk_entry *entry,
                            const char *given)
{
    if (fnmatch(given, entry->name, 0) == 0)
        return true;
    g_auto(GStrv) parts = g_strsplit(g_str_has_prefix(given, "./") ? given + 2 : given, "**/", -1);
    g_autofree char *glob = g_strjoinv("*", parts);
    const char *below = entry->path + strlen(search->call->path) + 1;
    return strchr(given, '/') && (fnmatch(glob, file_relative(search->call, entry->path), 0) == 0 ||
                                  fnmatch(glob, below, 0) == 0);
}

/* Tries each choice of the first innermost {a,b}, which fnmatch does not know. */
static bool fits_choices(const struct search *search, const struct walk_entry *entry,
                         const char *glob, int *tries_left)
{
    if ((*tries_left)-- <= 0)
        return false;
    const char *comma = strchr(glob, ',');
    const char *end = comma ? strchr(comma, '}') : NULL;
    const char *start = end ? g_strrstr_len(glob, end - glob, "{") : NULL;
    if (!start)
        return fits_plain_glob(search, entry, glob);
    g_autofree char *list = g_strndup(start + 1, (size_t)(end - start - 1));
    g_auto(GStrv) choices = g_strsplit(list, ",", -1);
    for (char **choice = choices; *choice && *tries_left > 0; choice++) {
        g_autofree char *chosen =
            g_strdup_printf("%.*s%s%s", (int)(start - glob), glob, *choice, end + 1);
        if (fits_choices(search, entry, chosen, tries_left))
            return true;
    }
    return false;
}

static bool fits_glob(const struct search *search, const struct walk_entry *entry)
{
    int tries_left = GLOB_TRIES_MAX;
    return !search->glob || fits_choices(search, entry, search->glob, &tries_left);
}

static void add(struct search *search, size_t count_max, const char *path, const char *rest)
{
    const char *relative = file_relative(search->call, path);
    g_autofree char *valid = text_from_bytes(relative, strlen(relative));
    g_autofree char *name = text_line_for_terminal(valid);
    GString *out = search->call->out;
    search->full =
        search->count == count_max || out->len + strlen(name) + strlen(rest) >= BODY_BYTES_MAX;
    if (search->full)
        return;
    g_string_append_printf(out, "%s%s\n", name, rest);
    search->count++;
}

/* False if the walk was cut short. */
static bool walk_folder(struct search *search, int fd,
                        enum walk_action (*visit)(void *, const struct walk_entry *))
{
    struct file_call *call = search->call;
    struct walk walk = {visit, NULL, search, &call->time_limit, .sorted = true};
    return walk_at(&walk, fd, call->path);
}

static int open_folder(struct file_call *call)
{
    int fd = file_open_beneath(call->workspace_fd, file_relative(call, call->path),
                               O_RDONLY | O_DIRECTORY);
    return fd < 0 ? file_fail(call) : fd;
}

static enum walk_action list_level(void *context, const struct walk_entry *entry)
{
    struct search *search = context;
    if (is_left_out(search, entry))
        return WALK_PASS;
    bool enters = entry->type == DT_DIR && !holds_dependencies(entry);
    if (entry->depth < search->depth)
        return enters ? WALK_ENTER : WALK_PASS;
    search->deeper |= enters;
    if (fits_glob(search, entry))
        add(search, LISTED_MAX, entry->path, entry->type == DT_DIR ? "/" : "");
    return search->full ? WALK_STOP : WALK_PASS;
}

/* One level at a time, so that a list that is cut still shows the top of the tree. */
static int list_files(struct file_call *call)
{
    if (g_file_test(call->path, G_FILE_TEST_IS_REGULAR))
        return error_set(&call->why, "%s is a file. Use read_file.", call->given);
    struct search search = {call, .glob = text_argument(call->arguments, "glob", NULL)};
    size_t depth_max = count_argument(call->arguments, "depth", WALK_DEPTH_MAX);
    bool whole = true;
    do {
        int fd = open_folder(call);
        if (fd < 0)
            return -1;
        search.depth++;
        search.deeper = false;
        whole = walk_folder(&search, fd, list_level);
    } while (whole && search.deeper && (size_t)search.depth < depth_max);

    if (!whole)
        g_string_append_printf(call->out,
                               "[The list stops in level %d. Give a path or a glob to see more.]",
                               search.depth);
    else if (search.count == 0)
        g_string_append(call->out, search.glob ? "[No name matches.]" : "[The folder is empty.]");
    return 0;
}

static void search_line(struct search *search, const char *path, const struct line_reader *reader)
{
    g_autofree char *text = text_from_bytes(reader->line->str, reader->line->len);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_regex_match_full(search->regex, text, -1, 0, 0, &match, &failure)) {
        search->lines_unsearched += failure || reader->cut;
        return;
    }
    int start = 0;
    g_match_info_fetch_pos(match, 0, &start, NULL);
    struct bytes line = {text, strlen(text)};
    size_t from = line.size > SHOWN_BYTES_MAX ? (size_t)MAX(start - SHOWN_BYTES_BEFORE, 0) : 0;
    size_t to = from + SHOWN_BYTES_MAX;
    g_autofree char *shown = excerpt(search->call->tool_context->secrets, line, from, to);
    g_autofree char *rest = g_strdup_printf(":%zu:%s%s%s", reader->number, from ? "[...]" : "",
                                            shown, to < line.size ? "[...]" : "");
    add(search, MATCHES_MAX, path, rest);
}

static void search_file(struct search *search, int fd, const char *path)
{
    g_autoptr(LineReader) reader = line_reader_open(fd, &search->call->time_limit);
    while (!search->full && line_reader_next(reader))
        search_line(search, path, reader);
}

static enum walk_action search_entry(void *context, const struct walk_entry *entry)
{
    struct search *search = context;
    if (is_left_out(search, entry))
        return WALK_PASS;
    if (holds_dependencies(entry)) {
        search->folders_passed++;
        return WALK_PASS;
    }
    if (entry->type == DT_REG && fits_glob(search, entry)) {
        int fd = file_open_beneath(entry->folder_fd, entry->name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        fd = file_apply_mask(search->call, fd);
        if (fd >= 0)
            search_file(search, fd, entry->path);
    }
    return search->full ? WALK_STOP : WALK_ENTER;
}

static GRegex *compile(struct file_call *call)
{
    const char *pattern = text_argument(call->arguments, "pattern", "");
    if (!*pattern || strlen(pattern) > PATTERN_BYTES_MAX) {
        error_set(&call->why, "The pattern must have 1 to %zu bytes.", PATTERN_BYTES_MAX);
        return NULL;
    }
    GRegexCompileFlags flags = G_REGEX_ANCHORED;
    if (json_is_true(json_object_get(call->arguments, "ignore_case")))
        flags |= G_REGEX_CASELESS;
    /* Alone first, so that it cannot close the group around it and errors are in its own terms. */
    g_autoptr(GError) failure = NULL;
    g_autoptr(GRegex) alone = g_regex_new(pattern, flags, 0, &failure);
    g_autofree char *bounded = g_strdup_printf(BOUNDED_PATTERN, pattern);
    GRegex *regex = alone ? g_regex_new(bounded, flags, 0, &failure) : NULL;
    if (!regex)
        error_set(&call->why, "%s. To match ( [ { * + ? or . itself, put \\ before it.",
                  failure->message);
    return regex;
}

static void add_search_notes(const struct search *search, bool whole)
{
    GString *out = search->call->out;
    if (!whole)
        g_string_append_printf(out, "[The search stopped: %s. Narrow the pattern, path or glob.]\n",
                               search->full ? "there are more matches" : "it took too long");
    else if (search->count == 0)
        g_string_append(out, "[No matches.]\n");
    if (search->count == 0 && search->folders_passed)
        g_string_append(out, "[node_modules, __pycache__ and virtualenvs are searched only when "
                             "given as the path.]\n");
    if (search->lines_unsearched)
        g_string_append_printf(out,
                               "[Lines not searched to their end: %zu. They are too long, or the "
                               "pattern is too slow; try a simpler one.]\n",
                               search->lines_unsearched);
}

static int search_files(struct file_call *call)
{
    g_autoptr(GRegex) regex = compile(call);
    if (!regex)
        return -1;
    struct search search = {call, .glob = text_argument(call->arguments, "glob", NULL),
                            .regex = regex};
    struct stat status;
    bool is_folder = g_file_test(call->path, G_FILE_TEST_IS_DIR);
    int fd = is_folder ? open_folder(call) : file_open(call, &status);
    if (fd < 0)
        return -1;
    bool whole = true;
    if (is_folder)
        whole = walk_folder(&search, fd, search_entry);
    else
        search_file(&search, fd, call->path);
    add_search_notes(&search,
                     whole && !search.full && call->time_limit.state == TIME_LIMIT_NOT_REACHED);
    return 0;
}

struct tool_result run_list_files(const struct tool_context *tool_context,
                                  const struct sandbox *sandbox, const json_t *arguments,
                                  struct arena *arena)
{
    return file_call_run(list_files, ACCESS_READ, tool_context, sandbox, arguments, arena);
}

struct tool_result run_search_files(const struct tool_context *tool_context,
                                    const struct sandbox *sandbox, const json_t *arguments,
                                    struct arena *arena)
{
    return file_call_run(search_files, ACCESS_READ, tool_context, sandbox, arguments, arena);
}
