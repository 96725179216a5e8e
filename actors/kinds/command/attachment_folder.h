/* attachment_folder.h - gives a command the attachments of the messages that it reads, as files. */
#ifndef ACTORS_KINDS_COMMAND_ATTACHMENT_FOLDER_H
#define ACTORS_KINDS_COMMAND_ATTACHMENT_FOLDER_H
#include "actors/runtime/lease.h"

#define ATTACHMENTS_VARIABLE "TROUPE_ATTACHMENTS"

typedef struct attachment_folder {
    const char *path;       /* NULL if there is no attachment */
    struct command command; /* the agent's, with the variable and the right to read the folder */
} AttachmentFolder;

/* Clear the folder even after a failure. */
int attachment_folder_fill(struct attachment_folder *folder, struct lease *lease,
                           struct error *err);
/* Deletes it. */
void attachment_folder_clear(struct attachment_folder *folder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AttachmentFolder, attachment_folder_clear)
#endif
