/* catalogue.h - the prices, limits, traits and last days of the built-in providers' chat models.
 * The data is in catalogue.def, which scripts/update-catalogue writes. */
#ifndef ACTORS_LOADER_CATALOGUE_H
#define ACTORS_LOADER_CATALOGUE_H
#include "common/protocol/types.h"

/* One tier, in USD for a million tokens. Days are YYYY-MM-DD in UTC, so they compare as text. */
struct catalogue_price {
    const char *first_day; /* NULL if it applied when the catalogue was written */
    int64_t above_input_tokens;
    double input, cached_input, cache_write, output;
};

struct catalogue_model {
    const char *name;                     /* provider/model, in lower case */
    int64_t context_window, output_limit; /* in tokens; 0 if unknown */
    enum trait reasons, takes_images, takes_pdfs;
    const struct catalogue_price *prices; /* by day, and then by tier */
    size_t price_count;
    const char *last_day;  /* NULL if none has been announced */
    const char *successor; /* provider/model, or NULL */
    bool is_deprecated;    /* with or without a last day */
    bool is_alias;         /* another spelling of a name: it is found, but not worth listing */
};

struct catalogue {
    const char *written_day;
    struct texts sources; /* each with its version and licence */
    struct LIST_OF(struct catalogue_model) models;
};
extern const struct catalogue catalogue;

/* By a built-in provider's name, which may be NULL. A model's name that is not there is tried again
 * without a date or "-latest" at its end. NULL if neither is known. */
const struct catalogue_model *catalogue_find(const char *provider, const char *model);

/* None if the model is NULL or has no price. */
struct rate_list catalogue_rates(const struct catalogue_model *model, const char *day,
                                 struct arena *arena);

bool catalogue_has_ended(const struct catalogue_model *model, const char *day);

/* The day in UTC of a wall time. */
const char *catalogue_day(int64_t wall_ms, struct arena *arena);
#endif
