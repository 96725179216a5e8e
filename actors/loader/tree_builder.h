/* tree_builder.h - what the YAML and JSON readers make a tree with. They report each value in the
 * order of the text; in a map, keys and values take turns. An anchor may be NULL. */
#ifndef ACTORS_LOADER_TREE_BUILDER_H
#define ACTORS_LOADER_TREE_BUILDER_H
#include "actors/loader/tree.h"

struct builder;

int builder_scalar(struct builder *builder, size_t line, struct bytes text, bool is_plain,
                   const char *anchor);
int builder_open(struct builder *builder, size_t line, enum node_kind kind, const char *anchor);
int builder_close(struct builder *builder);
int builder_alias(struct builder *builder, size_t line, const char *anchor);

int tree_read_yaml(const struct source *source, struct builder *builder);
/* The text must be valid JSON. */
int tree_read_json(const struct source *source, struct builder *builder);
#endif
