/* placeholders.h - empty folders that stand where a command must not create anything.
 *
 * A mount needs something to sit on, and git passes over an empty .git. Commands that run at once
 * share a placeholder, each with a lock on it, and the last to end removes it. That is done by a
 * small process of its own, so that it also happens when this one is killed. */
#ifndef ACTORS_TOOLS_SANDBOX_PLACEHOLDERS_H
#define ACTORS_TOOLS_SANDBOX_PLACEHOLDERS_H
#include <sys/stat.h>

#include "common/protocol/shape.h"

struct placeholders;

struct placeholders *placeholders_create(void);

/* Sees to it that something is at the resolved path, and at each folder above it, until
 * placeholders_destroy. */
int placeholders_hold(struct placeholders *placeholders, const char *path, struct error *err);

/* Call once, after the last hold. Replaces *keep_fd with what the guardian must keep instead. */
int placeholders_hand_over(struct placeholders *placeholders, int *keep_fd, struct error *err);

void placeholders_destroy(struct placeholders *placeholders);

bool is_placeholder(const struct stat *status);
#endif
