/* effects.h - all that the core needs from the world outside it. The server provides these with
 * sockets and a store; the simulator and the unit tests provide them in memory. */
#ifndef BROKER_EFFECTS_H
#define BROKER_EFFECTS_H
#include "broker/index.h"
#include "common/protocol/message.h"
#include "common/protocol/record.h"

struct moment {
    int64_t wall_ms;
    int64_t monotonic_ms;
};

/* Every argument is borrowed for the call. Writes join one transaction, which reads see. */
struct effects {
    void *context;

    /* Journals a record and publishes it. run_number is the seq of the run's first record. */
    void (*record)(void *context, int64_t run_number, const struct record *record);
    /* These do what the store's functions of the same names do. */
    void (*index)(void *context, const struct run_entry *entry);
    void (*put)(void *context, const char *name, int64_t run_number, struct bytes fact);
    void (*delete_run)(void *context, int64_t run_number);
    int64_t (*shrink)(void *context);
    void (*read_records)(void *context, const struct record_query *query, bytes_visitor *visit,
                         void *visitor_context);
    void (*read_runs)(void *context, const struct run_query *query, row_visitor *visit,
                      void *visitor_context);
    void (*read_facts)(void *context, const struct fact_query *query, bytes_visitor *visit,
                       void *visitor_context);
    void (*put_blob)(void *context, const struct blob *blob, int64_t stored, int64_t until_ms);
    void (*put_chunk)(void *context, const char *hash, int64_t offset, struct bytes chunk);
    void (*use_blob)(void *context, const char *hash, int64_t run_number);
    void (*sweep_blobs)(void *context, int64_t now_ms);
    void (*read_blob)(void *context, const char *hash, int64_t run_number,
                      struct blob_state *state);
    void (*read_chunk)(void *context, const char *hash, int64_t offset, bytes_visitor *visit,
                       void *visitor_context);

    void (*send)(void *context, const char *peer, const struct msg *msg);
    /* Publishes something for monitors that is not journaled. */
    void (*announce)(void *context, const struct msg *msg);
    /* Whether a subscriber has asked for the run's streamed text. */
    bool (*is_watched)(void *context, const char *run);
    /* False only if the peer is known to be gone, without waiting for a timeout. */
    bool (*is_alive)(void *context, const char *peer);

    /* Fills in what only the broker's process knows: its pid and its endpoints. */
    int (*describe_host)(void *context, struct msg_state *state, struct arena *arena,
                         struct error *err);
    /* Keys belong to the transport. The first carries out a key_add or a key_revoke. */
    int (*change_key)(void *context, const struct msg *request, struct error *err);
    struct msg_keys (*list_keys)(void *context, struct arena *arena);
};

struct core_settings {
    int64_t last_seq;          /* of the journal */
    uint64_t seed;             /* for the ids of actors and approvals */
    int64_t worker_timeout_ms; /* for a worker that has not yet given its own */
    size_t actors_max;
    /* The simulator makes these small. 0 stands for the usual value. */
    int64_t checkpoint_records; /* between two checkpoints of a conversation */
    size_t load_slice_bytes;    /* of a large run, that are replayed between two batches */
};
#endif
