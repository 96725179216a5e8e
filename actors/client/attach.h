/* attach.h - turns a user's files into attachments. */
#ifndef ACTORS_CLIENT_ATTACH_H
#define ACTORS_CLIENT_ATTACH_H
#include "actors/client/client.h"
#include "common/media/media.h"

/* What has been attached to one task or prompt. Start from {0}. It points into the arena. */
struct attached {
    struct media_file_list files;      /* images and PDFs */
    const struct text_file *last_text; /* of the text files; or NULL */
    size_t text_bytes;                 /* of all of those, as attached_after writes them */
};

/* Each checks a file, and adds it as what its content shows it to be. The path "-" is standard
 * input. `content` must last as long as the arena. */
int attach_paths(struct attached *attached, struct texts paths, struct arena *arena,
                 struct error *err);
int attach_content(struct attached *attached, const char *name, struct bytes content,
                   struct arena *arena, struct error *err);

/* The value of a file input: the text of a text file, or else the name under which the image or the
 * PDF has been attached. With no `attached`, only text is taken. */
const char *attach_input(struct attached *attached, const char *input, const char *path,
                         struct arena *arena, struct error *err);

/* The task or prompt, followed by the text files, each between <file> tags. NULL if that is too
 * large. */
const char *attached_after(const struct attached *attached, const char *text, struct arena *arena,
                           struct error *err);
/* The `attachments` of a submit or a prompt, which the broker takes once they are uploaded. */
struct attachment_list attached_references(const struct attached *attached, struct arena *arena);
int attached_upload(const struct attached *attached, struct client *client, struct error *err);
#endif
