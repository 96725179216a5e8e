/* row_files.h - the files that a batch's rows name. There may be more than fit in memory, so only
 * those of recent rows are kept, for rows that name the same ones. */
#ifndef ACTORS_BATCH_ROW_FILES_H
#define ACTORS_BATCH_ROW_FILES_H
#include "actors/client/attach.h"
#include "common/base/json.h"

struct row_files {
    struct attached attached;
    json_t *inputs; /* the value of each file input, by its name */
};

struct file_cache;

/* Relative paths are looked for in `folder`, which may be NULL, and in the current directory. */
struct file_cache *file_cache_create(const char *folder);
void file_cache_destroy(struct file_cache *cache);

/* `attach` is a row's cell, or NULL. `paths` is an object with the path of each file input. The
 * result lasts until the next call. */
const struct row_files *row_files_read(struct file_cache *cache, json_t *attach, json_t *paths,
                                       struct error *err);
#endif
