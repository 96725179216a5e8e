/* core.h - every decision that the broker makes, with no I/O.
 *
 * The core is given messages and the time, and acts only through `struct effects`. Its caller works
 * in batches: core_begin_batch, any number of core_receive, perhaps core_tick, and core_flush. It
 * must then commit the batch's writes before it lets any of the batch's messages out.
 *
 * The layers, each of which uses only those below it:
 *   handlers/             take one message each
 *   flow/                 decides what a run does next
 *   scheduler/, ledger/   give out actors, and model calls
 *   state/                runs as their records have left them */
#ifndef BROKER_CORE_CORE_H
#define BROKER_CORE_CORE_H
#include "broker/effects.h"

struct core;

struct core *core_create(const struct core_settings *settings, const struct effects *effects,
                         struct moment now);
void core_destroy(struct core *core);
/* At start-up: takes up the runs that the index shows as active. */
void core_recover(struct core *core);

void core_begin_batch(struct core *core, struct moment now);
/* A subscriber has asked for the text of the runs whose ids start so. Their actors, which keep it
 * to themselves while nobody watches, are told to send it. */
void core_note_watcher(struct core *core, const char *run_prefix);
/* Like msg_unpack, but the message may borrow from the core until this is next called. */
int core_unpack(struct core *core, struct bytes bytes, struct msg *msg, struct arena *arena,
                struct error *err);
/* `peer` is as peer.h says, and `role` is that of its key. */
void core_receive(struct core *core, const char *peer, enum peer_role role, const struct msg *msg);
/* Acts on deadlines. Call it a few times a second. */
void core_tick(struct core *core);
/* Grants calls, gives out slots and brings the index up to date. Call it before a commit. */
void core_flush(struct core *core);
/* A monotonic time by which another batch has more to do, or INT64_MAX. */
int64_t core_due_ms(const struct core *core);

bool core_role_may_send(enum peer_role role, enum msg_type type);
/* True if the message is answered at once, with no need to write to the journal. */
bool core_only_reads(const struct msg *msg);

/* True once a `stop` has paused every run and dismissed every worker. */
bool core_has_stopped(const struct core *core);
/* Tells every waiting client that the broker cannot go on. */
void core_refuse_waiters(struct core *core, const char *error);

struct msg_summary core_summary(const struct core *core);
/* Over all workers. */
int64_t core_busy_slots(const struct core *core);
#endif
