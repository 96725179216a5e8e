/* media.h - tells whether bytes are an image or a PDF that can be attached. No I/O. */
#ifndef COMMON_MEDIA_MEDIA_H
#define COMMON_MEDIA_MEDIA_H
#include "common/pipeline/attachments.h"

/* How much of a file's start media_type_of needs. */
#define MEDIA_SIGNATURE_BYTES 16

/* An attachment together with its content. */
struct media_file {
    struct attachment attachment;
    struct bytes content;
};
struct media_file_list LIST_OF(struct media_file);

/* By its first bytes, whatever its name is. MEDIA_NONE for any other kind of file. */
enum media_type media_type_of(struct bytes content);

/* Fails, with the path in the error, for a file that is unsupported, damaged or past a limit. The
 * attachment is named after the path's last part. *file borrows the content and the arena. */
int media_inspect(const char *path, struct bytes content, struct media_file *file,
                  struct arena *arena, struct error *err);
#endif
