/* rows.h - the gateway's copy of the list of runs, so that a search costs the broker nothing. An
 * event has its run's row fetched again. Pruning has no event, so the whole list is read again now
 * and then. */
#ifndef ACTORS_WEB_ROWS_H
#define ACTORS_WEB_ROWS_H
#include "actors/client/client.h"

/* What filters and sums need, at hand; the rest stays packed. */
struct row {
    int64_t seq, started;
    int64_t cost_nanousd;
    enum run_status status;
    bool is_priced;
    unsigned sweep; /* the last reading of the list that saw it */
    struct id id;
    const char *name;
    const char *words; /* its id, name, task, metadata, batch and row, case-folded */
    const char *caller, *metadata, *batch; /* each is empty if it has none */
    struct bytes packed;
};

struct rows;

/* Borrows the client. */
struct rows *rows_create(struct client *client);
void rows_destroy(struct rows *rows);

void rows_note(struct rows *rows, const struct record *record);
/* Call it before each sleep; it may lower *wait_ms. */
void rows_before_sleep(struct rows *rows, int *wait_ms);

/* False until the list has been read to its end once. */
bool rows_are_complete(const struct rows *rows);
/* Of struct row, oldest first. Good until the next answer from the broker. */
const GPtrArray *rows_all(struct rows *rows);
/* NULL if it has not been listed yet. Good for as long. */
const struct row *rows_find(const struct rows *rows, const char *id);

/* In the arena. */
struct run_row row_unpack(const struct row *row, struct arena *arena);
#endif
