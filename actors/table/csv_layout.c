#include "actors/table/csv_layout.h"

#include <string.h>

#include "actors/table/csv_record.h"
#include "actors/table/heading.h"
#include "actors/table/scratch.h"
#include "common/base/text.h"

#define SAMPLE_RECORDS 40
#define HEADING_BYTES_MAX 256
/* A title, or a label and its value. */
#define TITLE_CELLS_MAX 2

/* What matters about one record that is not blank. */
struct sampled {
    struct position position;
    bool is_bad, follows_blank;
    size_t width, filled, first_filled;
    size_t required, known; /* how many of its cells are among the hints */
};

struct sample {
    struct sampled records[SAMPLE_RECORDS];
    size_t count;
};

static void measure(struct sampled *record, const GPtrArray *cells, struct header_hints hints)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    record->width = cells->len;
    for (guint i = 0; i < cells->len; i++) {
        const char *cell = cells->pdata[i];
        if (text_is_blank(cell))
            continue;
        if (!record->filled++)
            record->first_filled = i;
        char *key = strlen(cell) <= HEADING_BYTES_MAX ? heading_key(cell) : NULL;
        if (!key || !g_hash_table_add(seen, key))
            continue;
        bool is_required = g_hash_table_contains(hints.required, key);
        record->required += is_required;
        record->known += is_required || g_hash_table_contains(hints.optional, key);
    }
}

static void take_sample(struct cursor *cursor, char delimiter, struct header_hints hints,
                        struct sample *sample)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    struct error unused;
    for (bool was_blank = false; sample->count < SAMPLE_RECORDS;) {
        struct sampled record = {cursor_position(cursor), .follows_blank = was_blank};
        enum read_outcome outcome = csv_record_read(cursor, delimiter, 0, cells, &unused);
        if (outcome == READ_END)
            return;
        record.is_bad = outcome == READ_BAD;
        if (!record.is_bad)
            measure(&record, cells, hints);
        was_blank = !record.is_bad && !record.filled;
        if (!was_blank)
            sample->records[sample->count++] = record;
    }
}

static size_t count_as_wide(const struct sample *sample, size_t from, size_t width)
{
    size_t count = 0;
    for (size_t i = from; i < sample->count; i++)
        count += sample->records[i].width == width;
    return count;
}

/* The most cells that are filled in a record of the commonest width. */
static size_t usual_filled(const struct sample *sample)
{
    size_t most_count = 0, most_filled = 0;
    for (size_t i = 0; i < sample->count; i++) {
        const struct sampled *record = &sample->records[i];
        size_t count = record->is_bad ? 0 : count_as_wide(sample, 0, record->width);
        if (count > most_count || (count == most_count && record->filled > most_filled)) {
            most_count = count;
            most_filled = record->filled;
        }
    }
    return most_filled;
}

/* A value can happen to be a column's name, as "Task" is in a column of issue types. So one
 * optional name marks a header only if what stands above it looks like a title. */
static bool is_named_header(const struct sample *sample, size_t index)
{
    const struct sampled *record = &sample->records[index];
    if (record->required || record->known > 1)
        return true;
    for (const struct sampled *above = sample->records; above < record; above++) {
        bool is_set_apart =
            above->filled < record->filled || record->follows_blank || record->width == 1;
        if (above->filled > TITLE_CELLS_MAX || above->first_filled > record->first_filled ||
            !is_set_apart)
            return false;
    }
    return record->known;
}

static size_t find_header(const struct sample *sample)
{
    const struct sampled *records = sample->records;
    size_t best = sample->count;
    for (size_t i = 0; i < sample->count; i++)
        if (is_named_header(sample, i) &&
            (best == sample->count || records[i].known > records[best].known))
            best = i;
    if (best < sample->count)
        return best;
    /* With no name to go by, a title is a record that leaves half of the columns empty. A header
     * whose first cell is empty is that of a table with an index. */
    size_t usual = usual_filled(sample);
    for (size_t i = 0; i + 1 < sample->count; i++)
        if (records[i].is_bad || records[i].filled > TITLE_CELLS_MAX ||
            2 * records[i].filled > usual || records[i].first_filled > records[i + 1].first_filled)
            return i;
    return 0;
}

struct candidate {
    struct csv_layout layout;
    size_t agreeing; /* records from the header on that are as wide as it is */
};

static struct candidate try_delimiter(struct cursor *cursor, struct position start, char delimiter,
                                      struct header_hints hints)
{
    struct sample sample = {0};
    cursor_seek(cursor, start);
    take_sample(cursor, delimiter, hints, &sample);
    if (!sample.count)
        return (struct candidate){{delimiter, start}};
    size_t index = find_header(&sample);
    const struct sampled *header = &sample.records[index];
    size_t agreeing = header->is_bad ? 0 : count_as_wide(&sample, index, header->width);
    return (struct candidate){{.delimiter = delimiter,
                               .header = header->position,
                               .width = MAX(header->width, 1),
                               .known_columns = header->known,
                               .title_line = index ? sample.records[0].position.line : 0,
                               .is_regular = agreeing > 1 && agreeing == sample.count - index},
                              agreeing};
}

static int compare(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

/* True if `a` finds a named header and sound rows, and what `b` takes for a header lies within
 * those rows. That happens when a table has been pasted into a quoted cell. */
static bool encloses(const struct csv_layout *a, const struct csv_layout *b)
{
    return a->known_columns && a->width > 1 && a->is_regular && a->header.line < b->header.line;
}

static int compare_fit(const struct candidate *a, const struct candidate *b)
{
    int order = encloses(&a->layout, &b->layout) - encloses(&b->layout, &a->layout);
    if (!order)
        order = compare(a->layout.known_columns, b->layout.known_columns);
    /* A header of one known name is a table of one column, whatever commas its rows have. */
    if (!order && !a->layout.known_columns)
        order = compare(a->layout.width > 1, b->layout.width > 1);
    if (!order)
        order = compare(a->agreeing, b->agreeing);
    return order ? order : compare(a->layout.width, b->layout.width);
}

/* Reads Excel's `sep=;`, which may have been quoted or padded by saving the file again. */
static char read_declared_delimiter(struct cursor *cursor)
{
    g_autoptr(GString) line = g_string_new(NULL);
    scratch_read_line(cursor->file, line, HEADING_BYTES_MAX);
    cursor->line++;
    bool declares = g_regex_match_simple("^\"?sep=([\\t!#-/:-@\\\\^|~])\"?(\\1|[ ,])*$", line->str,
                                         G_REGEX_CASELESS | G_REGEX_RAW, 0);
    if (!declares)
        return NO_DELIMITER;
    return strchr(line->str, '=')[1];
}

struct csv_layout csv_layout_find(struct cursor *cursor, struct header_hints hints, char preferred)
{
    struct position start = {0, 1};
    cursor_seek(cursor, start);
    char declared = read_declared_delimiter(cursor);
    if (declared) {
        struct candidate only = try_delimiter(cursor, cursor_position(cursor), declared, hints);
        only.layout.is_declared = true;
        return only.layout;
    }
    struct candidate best = try_delimiter(cursor, start, NO_DELIMITER, hints);
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        struct candidate other = try_delimiter(cursor, start, *delimiter, hints);
        int order = other.layout.width > 1 ? compare_fit(&other, &best) : -1;
        if (order > 0 || (order == 0 && *delimiter == preferred))
            best = other;
        else if (order == 0 && best.layout.delimiter != preferred)
            best.layout.rival_delimiter = *delimiter;
    }
    return best.layout;
}
