#include "actors/table/scratch.h"

#include <fcntl.h>
#include <unistd.h>

FILE *scratch_open(const char *directory, struct error *err)
{
    directory = directory ? directory : g_get_tmp_dir();
    g_autofree char *path = g_build_filename(directory, ".troupe-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_set_errno(err, "cannot make a temporary file in %s", directory);
        return NULL;
    }
    unlink(path);
    return fdopen(fd, "w+");
}

void scratch_close(FILE *file)
{
    if (file)
        fclose(file);
}

int scratch_check(FILE *file, struct error *err)
{
    if (fflush(file) == 0 && !ferror(file))
        return 0;
    return error_set_errno(err, "cannot use a temporary file");
}

bool scratch_read_line(FILE *file, GString *line, size_t bytes_max)
{
    g_string_truncate(line, 0);
    int c;
    while ((c = getc_unlocked(file)) != EOF && c != '\n')
        if (line->len <= bytes_max)
            g_string_append_c(line, (char)c);
    return c != EOF || line->len;
}
