/* fixture.h - a core with its effects in memory, and the tables that drive it.
 *
 * A row of a table is one sentence of the specification, and the moves that show it. A move either
 * does something to the core or checks something about it. Each row starts with an empty journal.
 */
#ifndef TESTS_UNIT_CORE_FIXTURE_H
#define TESTS_UNIT_CORE_FIXTURE_H
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "tests/unit/unit.h"

#define MOVES_MAX 24
#define SECOND_MS ((int64_t)1000)
#define DAY_MS (86400 * SECOND_MS)

/* A list, such as `struct texts`, as a constant. */
#define CONSTANT_LIST(type, ...)                                                                   \
    {                                                                                              \
        (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)                        \
    }

struct move {
    void (*play)(const struct move *move);
    const char *who, *text;
    int64_t number;
    const void *data;
};

struct row {
    const char *sentence;
    struct move moves[MOVES_MAX];
};

/* The layer under test. */
struct layer {
    /* Adds the layer to a new core, and takes up whatever the journal holds. */
    void (*start)(void);
    void (*stop)(void);
    /* Does this layer's share of the end of a batch. It is called after every move. */
    void (*flush)(void);
};

extern struct core *core;
/* It lasts until the row ends. */
extern struct arena *row_arena;

/* Runs each row as a cmocka test, and returns how many failed. */
int rows_run(const char *group, const struct layer *layer, const struct row *rows, size_t count);
#define RUN_ROWS(layer, rows) rows_run(#rows, (layer), (rows), G_N_ELEMENTS(rows))

/* These fail the row, and say at which move. NULL counts as "". */
void expect_text(const char *actual, const char *expected);
void expect_part(const char *actual, const char *part);
void expect_number(int64_t actual, int64_t expected);

/* Replaces the core with one that has only the journal. */
void fixture_restart(void);
/* Moves both clocks, which start at noon UTC on 30 January 2025. */
void fixture_wait(int64_t duration_ms);

/* A row names each run by one letter. This is NULL if that run has not been started. */
struct run *fixture_run(char letter);
/* Fills in the submission's name, task and workspace. */
struct run *fixture_start_run(char letter, struct record_run_started submission);

/* The last message of that type that the core has sent to the peer, or NULL. */
const struct msg *fixture_last_sent(const char *peer, enum msg_type type);

/* Moves that suit every layer. */
void play_restart(const struct move *move);
void check_sent(const struct move *move);
void check_recorded(const struct move *move);
// clang-format off
#define RESTART {play_restart}
/* The types of the messages that have been sent since the last such check, in order. */
#define SENT(types) {check_sent, .text = (types)}
/* How many records of that type the journal holds. */
#define RECORDED(count, type) {check_recorded, .text = (type), .number = (count)}
// clang-format on
#endif
