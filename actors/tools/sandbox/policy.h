/* policy.h - what a model may do with a path. The file tools ask it, and a sandbox's mounts are
 * made from it. No I/O: every path is absolute and already resolved. */
#ifndef ACTORS_TOOLS_SANDBOX_POLICY_H
#define ACTORS_TOOLS_SANDBOX_POLICY_H
#include "common/protocol/shape.h"

enum access { ACCESS_HIDDEN, ACCESS_READ, ACCESS_WRITE };

struct policy;

struct policy *policy_create(void);
void policy_destroy(struct policy *policy);

/* Both cover the path and all under it, and borrow it. Of the grants over a path the nearest
 * decides, and with none it is hidden. No grant lifts a restriction. */
void policy_grant(struct policy *policy, const char *path, enum access access);
void policy_restrict(struct policy *policy, const char *path, enum access at_most);

enum access policy_access(const struct policy *policy, const char *path, bool is_folder);

/* The most that any grant could give there: the restrictions, and the rules about names. */
enum access policy_ceiling(const struct policy *policy, const char *path, bool is_folder);

/* Every path that was granted or restricted, each folder before what it holds. */
struct texts policy_paths(const struct policy *policy, struct arena *arena);

/* ".env" and ".env.*", but for the templates that projects commit. */
bool name_is_secret(const char *name);
bool name_is_git(const char *name);
#endif
