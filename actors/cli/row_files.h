/* row_files.h - the files that a batch's rows attach. A batch may name more than fits in memory, so
 * they are checked as the rows are read, and read again when they must be uploaded. */
#ifndef ACTORS_CLI_ROW_FILES_H
#define ACTORS_CLI_ROW_FILES_H
#include <jansson.h>

#include "actors/client/attach.h"

struct row_files {
    struct texts paths;
    struct attachment_list attachments;
    const char *text;   /* as in struct attached */
    const char *hashes; /* of the attachments, as one text */
};

/* `attach` is a path or a list of paths. `known` is a table with text keys that starts empty, so
 * that rows with the same files check them once. The result is in the arena. */
const struct row_files *row_files_check(const json_t *attach, GHashTable *known,
                                        struct arena *arena, struct error *err);
int row_files_upload(const struct row_files *files, struct client *client, struct error *err);
#endif
