/* tree_index.h - finds the few entries of a tree that a sandbox must act on, without listing a
 * large tree for every call.
 *
 * This process keeps an index of each large tree, and inotify says which names to look at again.
 * The kernel queues an event before the change returns, so an answer is as current as a new walk.
 * A tree that is small, or that cannot be watched, is listed afresh. Thread-safe. */
#ifndef ACTORS_TOOLS_SANDBOX_TREE_INDEX_H
#define ACTORS_TOOLS_SANDBOX_TREE_INDEX_H
#include "actors/tools/sandbox/folder_walk.h"

/* A smaller tree is listed in about a millisecond, which is not worth an inotify instance. */
#define TREE_INDEX_ENTRIES_MIN 2000

/* As walk_path, but it visits only each .git, HEAD, pyvenv.cfg, socket and file with a credential's
 * name, and nothing within a .git. What a visit returns is ignored, and entries have no depth. */
bool tree_index_walk(struct walk *walk, const char *root);

/* Releases every index and its descriptors. */
void tree_index_clear(void);
#endif
