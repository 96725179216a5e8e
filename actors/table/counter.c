#include "actors/table/counter.h"

#include <string.h>
#include <unistd.h>

#include "actors/table/scratch.h"
#include "common/base/sha256.h"

struct counter {
    FILE *file;
    uint64_t slots;
};

/* A slot that was never written reads as zeros, and so has a count of 0. */
struct slot {
    uint64_t digest[2];
    struct sightings sightings;
};

struct counter *counter_create(uint64_t texts_max, struct error *err)
{
    FILE *file = scratch_open(NULL, err);
    if (!file)
        return NULL;
    struct counter *counter = g_new(struct counter, 1);
    *counter = (struct counter){file, 2 * texts_max + 1};
    return counter;
}

void counter_destroy(struct counter *counter)
{
    if (counter)
        scratch_close(counter->file);
    g_free(counter);
}

int counter_add(struct counter *counter, const char *text, uint64_t line, struct sightings *earlier,
                struct error *err)
{
    uint64_t digest[SHA256_DIGEST_SIZE / sizeof(uint64_t)];
    sha256_bytes_of_text(text, digest, sizeof digest);

    int fd = fileno(counter->file);
    for (uint64_t index = digest[2] % counter->slots;; index = (index + 1) % counter->slots) {
        struct slot slot = {0};
        off_t offset = (off_t)(index * sizeof slot);
        if (pread(fd, &slot, sizeof slot, offset) < 0)
            return error_set_errno(err, "cannot read a temporary file");
        if (slot.sightings.count && memcmp(slot.digest, digest, sizeof slot.digest) != 0)
            continue;
        *earlier = slot.sightings;
        slot = (struct slot){{digest[0], digest[1]},
                             {earlier->count + 1, earlier->count ? earlier->first_line : line}};
        if (pwrite(fd, &slot, sizeof slot, offset) != sizeof slot)
            return error_set_errno(err, "cannot write a temporary file");
        return 0;
    }
}
