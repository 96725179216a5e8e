/* map_keys.h - reads a map into a struct, by a table that has one row for each key. */
#ifndef ACTORS_LOADER_MAP_KEYS_H
#define ACTORS_LOADER_MAP_KEYS_H
#include "actors/loader/loader.h"

/* Checks a map's member and stores it in `slot`, whose type each reader states. */
typedef int key_reader(struct loader *loader, const struct node *node, void *slot);

/* A key that is left out, or is null, leaves its slot as it was: that is how defaults work. */
struct map_key {
    const char *name; /* a table ends with a row that has none */
    key_reader *read;
    size_t offset;
    bool is_required;
    bool reads_null; /* null is given to the reader like any other value */
    /* Bits that the table's owner defines, for the kinds of map that take this key; 0 means all. */
    unsigned kinds;
};

/* `what` names the map in errors, as in: agent "writer". A null is an empty map. */
int map_keys_read(struct loader *loader, const struct node *map, const struct map_key *keys,
                  const char *what, void *target);
const struct map_key *map_keys_find(const struct map_key *keys, const char *name);

/* Each fails unless the node is of that kind. `example` shows a right value. */
int expect_map(struct loader *loader, const struct node *node, const char *example);
int expect_scalars(struct loader *loader, const struct node *node, const char *example);

int check_name(struct loader *loader, const struct node *node, const char *what, const char *name);
/* Checks the name of an environment variable. The error never quotes the text, which may be a
 * secret that was pasted in by mistake. */
int check_variable(struct loader *loader, const struct node *node, const char *key);

/* For readers to build on. */
bool node_is_bool(const struct node *node, bool *value);
int parse_real(struct loader *loader, const struct node *node, double min, double max,
               double *value);
int parse_int(struct loader *loader, const struct node *node, int64_t min, int64_t max,
              int64_t *value);
/* The index of the node's text in `choices`, which ends with NULL; or -1. */
int parse_choice(struct loader *loader, const struct node *node, const char *const *choices);

key_reader read_node;      /* const struct node *, to be read later */
key_reader read_text;      /* const char * */
key_reader read_bool;      /* bool */
key_reader read_seconds;   /* int64_t, in milliseconds */
key_reader read_every;     /* int64_t, in milliseconds, from a duration such as 5m */
key_reader read_usd;       /* struct maybe_int, in nano-dollars */
key_reader read_variables; /* struct texts: the names of environment variables */
#endif
