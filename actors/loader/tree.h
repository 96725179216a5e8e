/* tree.h - a YAML or JSON document as a tree that knows its line numbers.
 *
 * Aliases and merge keys are resolved, and the keys of a map are unique. Even with every alias
 * followed, a tree is within PIPELINE_FILE_DEPTH_MAX and PIPELINE_BYTES_MAX, so any walk is safe.
 */
#ifndef ACTORS_LOADER_TREE_H
#define ACTORS_LOADER_TREE_H
#include "actors/loader/source.h"
#include "common/protocol/shape.h"

enum node_kind { NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node;
struct node_list LIST_OF(struct node);

struct node {
    enum node_kind kind;
    bool is_plain;    /* a scalar without quotes, which may stand for a null, number or boolean */
    const char *text; /* of a scalar, as written: the reader decides on its type */
    const char *key;  /* of a map's member */
    size_t line;      /* for a map's member, that of its key */
    struct node_list children;
};

/* The tree is in the source's arena. An empty document is a null. */
const struct node *tree_parse(const struct source *source);

bool node_is_null(const struct node *node);
/* NULL if the map has no such key. */
const struct node *node_member(const struct node *map, const char *key);
#endif
