/* namespace.h - the mount namespace that holds one private copy of a workspace.
 *
 * The copy is mounted over the workspace's own path, so absolute paths, virtualenvs and editable
 * installs lead into it. It is in memory, and the kernel frees it with the last process or
 * descriptor that holds the namespace, however that ends. */
#ifndef ACTORS_ISOLATION_NAMESPACE_H
#define ACTORS_ISOLATION_NAMESPACE_H
#include "common/base/error.h"

struct copy_namespace {
    int user_fd; /* -1 if this user may mount without a user namespace */
    int mount_fd;
};

/* These two need a process with no threads. They return 0, or an errno. */
int copy_namespace_create(struct copy_namespace *namespace, const char *state_directory);
int copy_namespace_enter(const struct copy_namespace *namespace);

void copy_namespace_close(const struct copy_namespace *namespace);

/* The folder that only the processes in one namespace share. Caller frees. */
char *copy_namespace_folder(const char *state_directory);
#endif
