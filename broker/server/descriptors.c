#include "broker/server/descriptors.h"

#include <stdint.h>
#include <sys/resource.h>

#include "broker/server/accept_override.h"

#define FILES_MIN 64
/* For the journal, the locks and ZeroMQ itself. */
#define OWN_FDS 24
/* Of the rest, actors may not take this share, which is for clients and workers. */
#define CLIENTS_SHARE 4

int descriptors_claim(size_t *actors_max, struct error *err)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max < FILES_MIN)
        return error_set(err, "the broker needs %d open files, and `ulimit -Hn` allows %ju",
                         FILES_MIN, (uintmax_t)files.rlim_max);
    accept_override_set_limit(files.rlim_max);
    size_t for_peers = files.rlim_max - OWN_FDS;
    *actors_max = for_peers - for_peers / CLIENTS_SHARE;
    return 0;
}
