/* search.c - the search_files tool. In a folder, ripgrep says which lines to look at. The text that
 * is shown is always read and matched here, under the policy. */
#include "actors/tools/builtin/findings.h"

#include <fcntl.h>
#include <string.h>

#include "actors/tools/builtin/line_reader.h"
#include "actors/tools/builtin/ripgrep.h"
#include "common/base/text.h"

#define MATCHES_MAX 200
/* Of a line, around the match. */
#define SHOWN_BYTES_MAX 400
#define SHOWN_BYTES_BEFORE 100
#define PATTERN_BYTES_MAX (4 * KIB)
/* PCRE2 counts its steps afresh at each place where it tries a pattern. This tries every place in
 * one anchored match, so that the limit holds for the whole line. */
#define BOUNDED_PATTERN "(*LIMIT_MATCH=300000)(?s:.*?)\\K(?:%s\\E)"

struct search {
    struct findings findings;
    GRegex *regex;
    size_t context, lines_unsearched;
    GString *earlier[CONTEXT_LINES_MAX]; /* the latest lines, by their number modulo `context` */
    /* Of the file in hand. It has no reader if it is not to be searched. */
    const char *path;
    struct line_reader *reader;
    size_t last_shown, context_until;
};

static void show(struct search *search, const GString *text, size_t number, char mark, int start)
{
    struct file_call *call = search->findings.call;
    bool has_gap = !search->last_shown || number != search->last_shown + 1;
    if (search->context && has_gap && call->out->len && !search->findings.is_full)
        g_string_append(call->out, "--\n");
    size_t from = text->len > SHOWN_BYTES_MAX ? (size_t)MAX(start - SHOWN_BYTES_BEFORE, 0) : 0;
    size_t to = from + SHOWN_BYTES_MAX;
    g_autofree char *shown =
        excerpt(call->tool_context->secrets, (struct bytes){text->str, text->len}, from, to);
    g_autofree char *rest =
        g_strdup_printf("%c%zu%c%s%s%s", mark, number, mark, from ? "[...]" : "", shown,
                        to < text->len ? "[...]" : "");
    findings_add(&search->findings, search->path, rest);
    search->last_shown = number;
}

/* False if the reader's line does not match. */
static bool show_if_match(struct search *search)
{
    const struct line_reader *reader = search->reader;
    g_autofree char *text = text_from_bytes(reader->line->str, reader->line->len);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_regex_match_full(search->regex, text, -1, 0, 0, &match, &failure)) {
        search->lines_unsearched += failure || reader->cut;
        return false;
    }
    int start = 0;
    g_match_info_fetch_pos(match, 0, &start, NULL);
    search->findings.is_full |= search->findings.count++ == MATCHES_MAX;
    size_t unshown = reader->number - search->last_shown - 1;
    for (size_t n = reader->number - MIN(unshown, search->context); n < reader->number; n++)
        show(search, search->earlier[n % search->context], n, '-', 0);
    g_autoptr(GString) valid = g_string_new(text);
    show(search, valid, reader->number, ':', start);
    search->context_until = reader->number + search->context;
    return true;
}

/* Reads on through line `last`, and tries the pattern from line `first`. */
static void read_lines(struct search *search, size_t first, size_t last)
{
    struct line_reader *reader = search->reader;
    while (reader && !search->findings.is_full && reader->number < last &&
           line_reader_next(reader)) {
        if (reader->number >= first && show_if_match(search))
            continue;
        if (reader->number <= search->context_until) {
            show(search, reader->line, reader->number, '-', 0);
        } else if (search->context) {
            GString *kept = g_string_truncate(search->earlier[reader->number % search->context], 0);
            g_string_append_len(kept, reader->line->str, (gssize)reader->line->len);
        }
    }
}

/* Ends the file in hand, and takes up the one at `fd`, unless that is -1. */
static void switch_file(struct search *search, const char *path, int fd)
{
    struct file_call *call = search->findings.call;
    read_lines(search, SIZE_MAX, search->context_until);
    g_clear_pointer(&search->reader, line_reader_close);
    search->path = arena_text(call->scan->arena, path);
    search->reader = fd < 0 ? NULL : line_reader_open(fd, &call->time_limit);
    search->last_shown = search->context_until = 0;
}

/* -1 unless the file is to be searched, and is masked or not as the caller says. */
static int open_candidate(struct search *search, const char *path, bool is_masked)
{
    struct file_call *call = search->findings.call;
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        (scan_mask(call->scan, &status) != NULL) != is_masked ||
        findings_exclude(&search->findings, path, false) ||
        !findings_fit_glob(&search->findings, path))
        return -1;
    return file_apply_mask(call, file_open_beneath(call->root_fd, file_relative(call, path),
                                                   O_RDONLY | O_NONBLOCK | O_NOCTTY));
}

static bool on_match(void *context, const char *path, size_t line)
{
    struct search *search = context;
    if (g_strcmp0(path, search->path) != 0)
        switch_file(search, path, open_candidate(search, path, false));
    read_lines(search, line, line);
    return !search->findings.is_full;
}

/* ripgrep reads their credentials too, so whether it names one must make no difference. */
static void search_masked_files(struct search *search)
{
    struct file_call *call = search->findings.call;
    struct texts ruled = policy_paths(call->scan->policy, call->scan->arena);
    EACH (path, ruled) {
        if (path_holds(call->path, *path)) {
            switch_file(search, *path, open_candidate(search, *path, true));
            read_lines(search, 1, SIZE_MAX);
        }
    }
}

/* The extension that every name which fits the glob has, or NULL. */
static const char *extension_of(const char *glob)
{
    const char *dot = glob ? strrchr(glob, '.') : NULL;
    bool is_plain =
        dot && dot[1] && !dot[1 + strspn(dot + 1, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS)];
    return is_plain ? dot + 1 : NULL;
}

static int search_folder(struct search *search, struct ripgrep_query *query)
{
    struct file_call *call = search->findings.call;
    int is_ignored = ripgrep_ignores_folder(call);
    query->includes_ignored = is_ignored > 0;
    query->extension = extension_of(search->findings.glob);
    if (is_ignored < 0 || ripgrep_run(call, query) < 0)
        return -1;
    search_masked_files(search);
    return 0;
}

static int search_one_file(struct search *search)
{
    struct file_call *call = search->findings.call;
    struct stat status;
    int fd = file_open(call, &status);
    if (fd < 0)
        return -1;
    switch_file(search, call->path, fd);
    if (search->reader->binary)
        return error_set(&call->why, "%s is a binary file, not text.", call->given);
    read_lines(search, 1, SIZE_MAX);
    return 0;
}

static GRegex *compile(struct file_call *call, const struct ripgrep_query *query)
{
    if (!*query->pattern || strlen(query->pattern) > PATTERN_BYTES_MAX) {
        error_set(&call->why, "The pattern must have 1 to %zu bytes.", PATTERN_BYTES_MAX);
        return NULL;
    }
    GRegexCompileFlags flags = G_REGEX_ANCHORED | (query->ignores_case ? G_REGEX_CASELESS : 0);
    /* Alone first, so that it cannot close the group around it and errors are in its own terms. */
    g_autoptr(GError) failure = NULL;
    g_autoptr(GRegex) alone = g_regex_new(query->pattern, flags, 0, &failure);
    g_autofree char *bounded = g_strdup_printf(BOUNDED_PATTERN, query->pattern);
    GRegex *regex = alone ? g_regex_new(bounded, flags, 0, &failure) : NULL;
    if (!regex)
        error_set(&call->why, "%s. To match ( [ { * + ? or . itself, put \\ before it.",
                  failure->message);
    return regex;
}

static void add_notes(const struct search *search)
{
    const struct findings *findings = &search->findings;
    GString *out = findings->call->out;
    if (findings->is_full || findings->call->time_limit.state != TIME_LIMIT_NOT_REACHED)
        g_string_append_printf(out, "[The search stopped: %s. Narrow the pattern, path or glob.]\n",
                               findings->is_full ? "there are more matches" : "it took too long");
    else if (findings->count == 0)
        g_string_append(out, "[No matches.]\n");
    if (search->lines_unsearched)
        g_string_append_printf(out,
                               "[Lines not searched to their end: %zu. They are too long, or the "
                               "pattern is too slow; try a simpler one.]\n",
                               search->lines_unsearched);
}

static int search_files(struct file_call *call)
{
    struct search search = {{call, text_argument(call->arguments, "glob", NULL)}};
    struct ripgrep_query query = {text_argument(call->arguments, "pattern", ""),
                                  json_is_true(json_object_get(call->arguments, "ignore_case")),
                                  .found = on_match, .context = &search};
    g_autoptr(GRegex) regex = search.regex = compile(call, &query);
    if (!regex)
        return -1;
    search.context = MIN(count_argument(call->arguments, "context", 0), CONTEXT_LINES_MAX);
    for (size_t i = 0; i < search.context; i++)
        search.earlier[i] = g_string_new(NULL);
    int result = g_file_test(call->path, G_FILE_TEST_IS_DIR) ? search_folder(&search, &query)
                                                             : search_one_file(&search);
    switch_file(&search, NULL, -1);
    for (size_t i = 0; i < search.context; i++)
        g_string_free(search.earlier[i], TRUE);
    add_notes(&search);
    return result;
}

struct tool_result run_search_files(const struct tool_context *tool_context,
                                    const struct sandbox *sandbox, const json_t *arguments,
                                    struct arena *arena)
{
    return file_call_run(search_files, ACCESS_READ, tool_context, sandbox, arguments, arena);
}
