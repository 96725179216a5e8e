/* series.h - a bounded table of labelled numbers, and Prometheus's text for it. */
#ifndef ACTORS_TELEMETRY_SERIES_H
#define ACTORS_TELEMETRY_SERIES_H
#include <glib.h>
#include <stdint.h>

/* Once a family has this many series, the free labels of any further one become "(other)". */
#define SERIES_MAX 200
#define LABELS_MAX 3

enum family_type { COUNTER, GAUGE, HISTOGRAM };

struct family {
    const char *name;
    enum family_type type;
    const char *help;
    const char *labels[LABELS_MAX];
    size_t free_labels; /* how many of the first have values that users or models choose */
    int64_t divisor;    /* from the unit that is added to the one that is shown; 0 is 1 */
};

struct labels {
    const char *values[LABELS_MAX];
};
#define LABELS(...) ((struct labels){{__VA_ARGS__}})
#define NO_LABELS LABELS(NULL)

typedef struct series Series;

/* Borrows the families. */
struct series *series_create(const struct family *families, size_t count);
void series_destroy(struct series *series);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Series, series_destroy)

/* For a histogram the amount is one observation, in milliseconds. */
void series_add(struct series *series, size_t family, struct labels labels, int64_t amount);
/* Appends the families that have a series. */
void series_render(const struct series *series, GString *out);
#endif
