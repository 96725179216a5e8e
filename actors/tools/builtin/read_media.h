/* read_media.h - what read_file does with an image or a PDF. */
#ifndef ACTORS_TOOLS_BUILTIN_READ_MEDIA_H
#define ACTORS_TOOLS_BUILTIN_READ_MEDIA_H
#include "actors/tools/builtin/files.h"

bool file_is_media(int fd);
/* Makes the file the attachment of the call's result. Takes the descriptor. */
int file_attach(struct file_call *call, int fd, size_t size);
#endif
