#include "actors/tools/builtin/read_media.h"

#include <unistd.h>

bool file_is_media(int fd)
{
    char start[MEDIA_SIGNATURE_BYTES];
    ssize_t size = pread(fd, start, sizeof start, 0);
    return size > 0 && media_type_of((struct bytes){start, (size_t)size});
}

int file_attach(struct file_call *call, int fd, size_t size)
{
    /* One byte past the largest limit is enough for it to be refused. */
    size = MIN(size, PDF_BYTES_MAX + 1);
    char *content = arena_new(call->arena, char, size + 1);
    ssize_t read_size = pread(fd, content, size, 0);
    int status = read_size < 0 ? file_fail(call) : 0;
    close(fd);
    struct media_file *file = arena_new(call->arena, struct media_file, 1);
    if (status < 0 || media_inspect(call->given, (struct bytes){content, (size_t)read_size}, file,
                                    call->arena, &call->why) < 0)
        return -1;
    call->files = (struct media_file_list){file, 1};
    g_string_append_printf(call->out, "[file: %s]",
                           attachment_describe(&file->attachment, call->arena));
    return 0;
}
