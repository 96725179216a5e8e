/* named_file.h - reads a file that the pipeline file names, such as an agent's instructions. */
#ifndef ACTORS_LOADER_NAMED_FILE_H
#define ACTORS_LOADER_NAMED_FILE_H
#include "actors/loader/loader.h"

/* `path` starts from the directory of `from`, the file in which `node` names it. The file is then
 * protected like the pipeline file. The result is in the loader's arena; NULL on failure. */
const struct source *named_file_read(struct loader *loader, const struct source *from,
                                     const struct node *node, const char *path);

/* For a fleet: the path from a worker's workspace of a file that has been read here. A worker knows
 * it by where it lies from the pipeline file's directory. */
const char *named_file_on_worker(const struct loader *loader, const char *path);
#endif
