#include "actors/tools/builtin/edit_report.h"

#include <string.h>

#include "actors/tools/builtin/line_reader.h"

#define LINES_AROUND 3
#define SHOWN_LINES_MAX 60
#define SHOWN_LINE_BYTES_MAX 300
#define OCCURRENCES_MAX 20
/* Of the old_text text, from its start: the comparison takes this many steps for each line. */
#define COMPARED_LINES_MAX 40
#define LIKENESS_MIN 0.3

struct line {
    const char *start;
    size_t size, number;
};

/* Start from {text->str}. False after the last line. */
static bool next_line(const GString *text, struct line *line)
{
    const char *start = line->start + line->size + (line->number > 0), *end = text->str + text->len;
    if (start >= end)
        return false;
    const char *newline = memchr(start, '\n', (size_t)(end - start));
    *line = (struct line){start, (size_t)((newline ? newline : end) - start), line->number + 1};
    return true;
}

static void show_line(GString *out, struct line line, const struct secrets *secrets)
{
    g_autofree char *text =
        excerpt(secrets, (struct bytes){line.start, line.size}, 0, SHOWN_LINE_BYTES_MAX);
    g_string_append_printf(out, "\n%zu\t%s%s", line.number, text,
                           line.size > SHOWN_LINE_BYTES_MAX ? "[...]" : "");
}

/* Moves on to the line that holds this byte, or to the last. */
static size_t line_number_at(const GString *text, struct line *line, const char *at)
{
    while ((!line->number || line->start + line->size < at) && next_line(text, line))
        continue;
    return line->number;
}

void report_changes(GString *out, const GString *edited, const GArray *offsets, size_t size,
                    const struct secrets *secrets)
{
    struct line place = {edited->str}, line = {edited->str};
    size_t shown = 0;
    for (guint i = 0; i < offsets->len; i++) {
        const char *start = edited->str + g_array_index(offsets, size_t, i);
        size_t first = line_number_at(edited, &place, start);
        size_t last = line_number_at(edited, &place, start + MAX(size, 1) - 1);
        if (shown && line.number + LINES_AROUND + 1 < first)
            g_string_append(out, "\n--");
        while (line.number < last + LINES_AROUND && next_line(edited, &line)) {
            if (line.number + LINES_AROUND < first)
                continue;
            if (shown++ == SHOWN_LINES_MAX) {
                g_string_append(out, "\n[The rest of the change is not shown.]");
                return;
            }
            show_line(out, line, secrets);
        }
    }
}

/* A set of the pairs of neighbouring characters in a line, white space aside. */
struct pairs {
    uint64_t bits[4];
};

static struct pairs pairs_of(struct line line)
{
    struct pairs pairs = {0};
    unsigned previous = 0;
    for (size_t i = 0; i < line.size; i++) {
        if (g_ascii_isspace(line.start[i]))
            continue;
        uint8_t bit = (uint8_t)(previous * 37 + (unsigned char)line.start[i]);
        pairs.bits[bit / 64] |= (uint64_t)1 << (bit % 64);
        previous = (unsigned char)line.start[i];
    }
    return pairs;
}

/* From 0 to 1: the share of their pairs that both have. */
static double likeness(const struct pairs *a, const struct pairs *b)
{
    int both = 0, either = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(a->bits); i++) {
        both += __builtin_popcountll(a->bits[i] & b->bits[i]);
        either += __builtin_popcountll(a->bits[i] | b->bits[i]);
    }
    return either ? (double)both / either : 0;
}

void report_nearest(GString *out, const GString *text, const GString *old_text,
                    const struct secrets *secrets)
{
    struct pairs sought[COMPARED_LINES_MAX];
    size_t count = 0, best_end = 0;
    for (struct line line = {old_text->str};
         count < COMPARED_LINES_MAX && next_line(old_text, &line);)
        sought[count++] = pairs_of(line);
    /* scores[i] is for the run of lines that has the current line in the place of sought[i]. */
    double scores[COMPARED_LINES_MAX] = {0}, best = LIKENESS_MIN;
    size_t best_length = 0;
    for (struct line line = {text->str}; next_line(text, &line);) {
        /* Which lines are shown must not depend on a key that is not. */
        g_autofree char *seen =
            excerpt(secrets, (struct bytes){line.start, line.size}, 0, SHOWN_LINE_BYTES_MAX);
        struct pairs pairs = pairs_of((struct line){seen, strlen(seen)});
        for (size_t i = count; i-- > 0;) {
            scores[i] = (i ? scores[i - 1] : 0) + likeness(&sought[i], &pairs);
            if (scores[i] > best) {
                best = scores[i];
                best_end = line.number;
                best_length = i + 1;
            }
        }
    }
    if (!best_end)
        return;
    g_string_append(out, " The nearest lines are:");
    for (struct line line = {text->str};
         next_line(text, &line) && line.number + best_length <= best_end + count + 1;)
        if (line.number + best_length >= best_end)
            show_line(out, line, secrets);
}

void report_occurrences(GString *out, const GString *text, const GString *old_text)
{
    struct line line = {text->str};
    const char *at = text->str, *end = text->str + text->len;
    for (size_t count = 0; (at = memmem(at, (size_t)(end - at), old_text->str, old_text->len));
         at++) {
        if (count == OCCURRENCES_MAX) {
            g_string_append(out, " and more");
            return;
        }
        g_string_append_printf(out, "%s%zu", count++ ? ", " : "", line_number_at(text, &line, at));
    }
}
