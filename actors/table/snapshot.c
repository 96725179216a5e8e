#include "actors/table/snapshot.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/table/scratch.h"
#include "common/base/limits.h"

#define TABLE_BYTES_MAX (8192 * MIB)
#define CHUNK_BYTES (64 * KIB)
#define UTF8_BYTES_MAX 4
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct copy {
    FILE *file;
    size_t bytes, line;
    char last;
};

static void append(struct copy *copy, const char *text, const char *end)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    for (; text < end; text++) {
        /* Files that were joined with `cat` have a mark at the start of each. */
        bool starts_line = copy->last == '\n' || copy->last == '\r';
        if (starts_line && (size_t)(end - text) >= mark && !memcmp(text, BYTE_ORDER_MARK, mark)) {
            text += mark - 1;
            continue;
        }
        if (*text != '\n' || copy->last != '\r') {
            putc_unlocked(*text == '\r' ? '\n' : *text, copy->file);
            copy->line += *text == '\r' || *text == '\n';
        }
        copy->last = *text;
    }
}

static int fail_too_large(const char *name, struct error *err)
{
    return error_set(err, "%s is larger than the limit of %zu MiB; split it", name,
                     TABLE_BYTES_MAX / MIB);
}

static int copy_all(int fd, const char *name, struct copy *copy, struct error *err)
{
    char chunk[CHUNK_BYTES];
    for (size_t held = 0;;) {
        ssize_t size = read(fd, chunk + held, sizeof chunk - held);
        if (size < 0)
            return error_set_errno(err, "%s", name);
        if ((copy->bytes += (size_t)size) > TABLE_BYTES_MAX)
            return fail_too_large(name, err);
        const char *valid_end;
        g_utf8_validate_len(chunk, held + (size_t)size, &valid_end);
        append(copy, chunk, valid_end);
        /* What is left may be the first bytes of a character that the next read completes. */
        held = (size_t)(chunk + held + size - valid_end);
        if (held && !*valid_end)
            return error_set(
                err,
                "%s:%zu: there is a NUL byte, as in UTF-16 or a damaged file; save it as UTF-8",
                name, copy->line);
        if (held >= UTF8_BYTES_MAX || (held && !size))
            return error_set(err,
                             "%s:%zu: this is not UTF-8 text; save it as UTF-8, or from a "
                             "spreadsheet as \"CSV UTF-8\"",
                             name, copy->line);
        if (!size || ferror(copy->file))
            return 0;
        memmove(chunk, valid_end, held);
    }
}

FILE *snapshot_take(int fd, const char *name, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && (size_t)status.st_size > TABLE_BYTES_MAX) {
        fail_too_large(name, err);
        return NULL;
    }
    struct copy copy = {scratch_open(NULL, err), .line = 1, .last = '\n'};
    if (!copy.file)
        return NULL;
    int outcome = copy_all(fd, name, &copy, err);
    if (copy.last != '\n' && copy.last != '\r')
        putc('\n', copy.file);
    if (outcome < 0 || scratch_check(copy.file, err) < 0) {
        scratch_close(copy.file);
        return NULL;
    }
    rewind(copy.file);
    return copy.file;
}
