#include "actors/telemetry/series.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "common/base/text.h"

#define VALUE_BYTES_MAX 128

/* From a quick tool to an approval that waits overnight. */
static const int64_t bounds_ms[] = {10,    50,    100,   250,    500,    1000,   2500,    5000,
                                    10000, 30000, 60000, 120000, 300000, 900000, 3600000, 86400000};
#define BOUND_COUNT G_N_ELEMENTS(bounds_ms)

struct sample {
    double sum; /* of whole numbers, so exact up to 2^53, and it cannot overflow */
    int64_t count;
    int64_t within[BOUND_COUNT];
};

struct series {
    const struct family *families;
    size_t count;
    GTree *samples[]; /* for each family, by the text of their labels */
};

static int compare_labels(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
    return strcmp(a, b);
}

struct series *series_create(const struct family *families, size_t count)
{
    struct series *series = g_malloc0(sizeof *series + count * sizeof(GTree *));
    series->families = families;
    series->count = count;
    for (size_t i = 0; i < count; i++)
        series->samples[i] = g_tree_new_full(compare_labels, NULL, g_free, g_free);
    return series;
}

void series_destroy(struct series *series)
{
    for (size_t i = 0; series && i < series->count; i++)
        g_tree_unref(series->samples[i]);
    g_free(series);
}

static void append_escaped(GString *out, const char *value)
{
    for (const char *end = value + text_fit(value, VALUE_BYTES_MAX); value < end; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *value == '\n' ? 'n' : g_ascii_iscntrl(*value) ? ' ' : *value);
    }
}

static char *labels_text(const struct family *family, struct labels labels, bool is_other)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < LABELS_MAX && family->labels[i]; i++) {
        const char *value = is_other && i < family->free_labels ? "(other)" : labels.values[i];
        g_string_append_printf(text, "%s%s=\"", i ? "," : "", family->labels[i]);
        append_escaped(text, value ? value : "");
        g_string_append_c(text, '"');
    }
    return g_string_free(text, FALSE);
}

void series_add(struct series *series, size_t family, struct labels labels, int64_t amount)
{
    GTree *samples = series->samples[family];
    g_autofree char *key = labels_text(&series->families[family], labels, false);
    if (g_tree_nnodes(samples) >= SERIES_MAX && !g_tree_lookup(samples, key)) {
        g_free(key);
        key = labels_text(&series->families[family], labels, true);
    }
    struct sample *sample = g_tree_lookup(samples, key);
    if (!sample) {
        sample = g_new0(struct sample, 1);
        g_tree_insert(samples, g_steal_pointer(&key), sample);
    }
    sample->sum += (double)amount;
    sample->count++;
    for (size_t i = 0; i < BOUND_COUNT; i++)
        sample->within[i] += amount <= bounds_ms[i];
}

struct number {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
};

static struct number scaled(const struct family *family, double amount)
{
    struct number number;
    g_ascii_formatd(number.text, sizeof number.text, "%.15g",
                    amount / (double)MAX(family->divisor, 1));
    return number;
}

static void render_sample(const struct family *family, const char *labels,
                          const struct sample *sample, GString *out)
{
    const char *name = family->name;
    g_autofree char *braced = *labels ? g_strconcat("{", labels, "}", NULL) : g_strdup("");
    if (family->type != HISTOGRAM) {
        g_string_append_printf(out, "%s%s %s\n", name, braced, scaled(family, sample->sum).text);
        return;
    }
    for (size_t i = 0; i <= BOUND_COUNT; i++) {
        bool is_last = i == BOUND_COUNT;
        struct number bound =
            is_last ? (struct number){"+Inf"} : scaled(family, (double)bounds_ms[i]);
        g_string_append_printf(out, "%s_bucket{%s%sle=\"%s\"} %" PRId64 "\n", name, labels,
                               *labels ? "," : "", bound.text,
                               is_last ? sample->count : sample->within[i]);
    }
    g_string_append_printf(out, "%s_sum%s %s\n", name, braced, scaled(family, sample->sum).text);
    g_string_append_printf(out, "%s_count%s %" PRId64 "\n", name, braced, sample->count);
}

void series_render(const struct series *series, GString *out)
{
    static const char *const type_names[] = {"counter", "gauge", "histogram"};
    for (size_t i = 0; i < series->count; i++) {
        const struct family *family = &series->families[i];
        GTreeNode *node = g_tree_node_first(series->samples[i]);
        if (node)
            g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                                   family->name, type_names[family->type]);
        for (; node; node = g_tree_node_next(node))
            render_sample(family, g_tree_node_key(node), g_tree_node_value(node), out);
    }
}
