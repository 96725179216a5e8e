/* versions.h - which version of each file an agent has seen in its turn, so that write_file does
 * not undo a change that another agent made meanwhile. Every function accepts NULL. */
#ifndef ACTORS_TOOLS_BUILTIN_VERSIONS_H
#define ACTORS_TOOLS_BUILTIN_VERSIONS_H
#include <stdbool.h>
#include <sys/stat.h>

struct file_versions;

struct file_versions *file_versions_create(void);
void file_versions_destroy(struct file_versions *versions);

void file_versions_note(struct file_versions *versions, const char *path,
                        const struct stat *status);

/* After one of the agent's commands, which may have written any file that it has not read. */
void file_versions_note_command(struct file_versions *versions);

/* False if the file changed after the agent last read or wrote it. If the agent has done neither,
 * false if it changed after the agent's last command, or with no command, after the turn began. */
bool file_versions_is_current(const struct file_versions *versions, const char *path,
                              const struct stat *status);

bool file_is_same_version(const struct stat *a, const struct stat *b);
#endif
