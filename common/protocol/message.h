/* message.h - what processes say to each other. One message is one msgpack map. */
#ifndef COMMON_PROTOCOL_MESSAGE_H
#define COMMON_PROTOCOL_MESSAGE_H
#include "common/protocol/types.h"

#include "common/protocol/declare.h"

#include "common/protocol/message.def"

#include "common/protocol/undefine.h"

#define PROTOCOL_VERSION 1
/* Unknown fields are ignored, so clients outlast additions to the protocol. Brokers and workers do
 * not, since they must act on every field. Raise this with each release that adds such a field. */
#define PROTOCOL_REVISION 2
/* Given as a run's worker, this means any fleet worker that can take the run. */
#define WORKER_FLEET "fleet"
#define SCHEDULE_SERVED_MS 10000
/* For how long the broker keeps its sums of what was spent. */
#define SPEND_DAYS_MAX 366

/* Every type. BODY(TYPE, name) has the fields of struct msg_name; BARE has none of its own. */
// clang-format off
#define MESSAGE_TYPES(BODY, BARE)                                                                  \
    BODY(MSG_WELCOME, welcome)                  BODY(MSG_OK, ok)                                   \
    BODY(MSG_REFUSED, refused)                  BODY(MSG_BROKEN, broken)                           \
    BODY(MSG_SUBMIT, submit)                    BODY(MSG_RESUME, resume)                           \
    BODY(MSG_PROMPT, prompt)                    BODY(MSG_ANSWER, answer)                           \
    BODY(MSG_INTERRUPT, interrupt)              BODY(MSG_CANCEL, cancel)                           \
    BODY(MSG_CLOSE, close)                      BARE(MSG_CLEAR, clear)                             \
    BODY(MSG_SHOW, show)                        BODY(MSG_RESULT, result)                           \
    BARE(MSG_RECALL, recall)                    BODY(MSG_DEFINITION, definition)                   \
    BODY(MSG_SHOW_CALL, show_call)              BODY(MSG_CALL_INPUTS, call_inputs)                 \
    BODY(MSG_LIST, list)                        BODY(MSG_RUNS, runs)                               \
    BODY(MSG_FIND, find)                        BODY(MSG_FOUND, found)                             \
    BODY(MSG_HISTORY, history)                  BODY(MSG_EVENTS, events)                           \
    BODY(MSG_APPROVALS, approvals)              BODY(MSG_PENDING, pending)                         \
    BODY(MSG_BUDGET_SET, budget_set)            BODY(MSG_BUDGET_RESET, budget_reset)               \
    BODY(MSG_BUDGET_SHOW, budget_show)          BODY(MSG_BUDGETS, budgets)                         \
    BODY(MSG_SPEND_SHOW, spend_show)            BODY(MSG_SPEND, spend)                             \
    BODY(MSG_SCORES_SET, scores_set)            BODY(MSG_SCORES_SHOW, scores_show)                 \
    BODY(MSG_SCORED, scored)                                                                       \
    BODY(MSG_SCHEDULE_SET, schedule_set)        BODY(MSG_SCHEDULE_SERVE, schedule_serve)           \
    BARE(MSG_SCHEDULE_LIST, schedule_list)      BODY(MSG_SCHEDULE_REMOVE, schedule_remove)         \
    BODY(MSG_SCHEDULES, schedules)              BODY(MSG_TICK_SKIPPED, tick_skipped)               \
    BODY(MSG_PRUNE, prune)                      BODY(MSG_PRUNED, pruned)                           \
    BODY(MSG_KEY_ADD, key_add)                  BODY(MSG_KEY_REVOKE, key_revoke)                   \
    BARE(MSG_KEY_LIST, key_list)                BODY(MSG_KEYS, keys)                               \
    BODY(MSG_UPLOAD, upload)                    BODY(MSG_UPLOADED, uploaded)                       \
    BODY(MSG_DOWNLOAD, download)                BODY(MSG_CHUNK, chunk)                             \
    BARE(MSG_STATUS, status)                    BODY(MSG_STATE, state)                             \
    BARE(MSG_STOP, stop)                        BODY(MSG_HEARTBEAT, heartbeat)                     \
    BODY(MSG_SPAWN, spawn)                      BODY(MSG_KILL, kill)                               \
    BODY(MSG_EXITED, exited)                    BARE(MSG_FAREWELL, farewell)                       \
    BARE(MSG_DISMISS, dismiss)                  BODY(MSG_HELLO, hello)                             \
    BODY(MSG_ASSIGN, assign)                    BODY(MSG_FETCH, fetch)                             \
    BODY(MSG_PAGE, page)                        BODY(MSG_REPORT, report)                           \
    BODY(MSG_PROCEED, proceed)                  BARE(MSG_HALT, halt)                               \
    BARE(MSG_NUDGE, nudge)                      BODY(MSG_INSPECT, inspect)                         \
    BODY(MSG_JOBS, jobs)                        BODY(MSG_PROGRESS, progress)                       \
    BODY(MSG_DELTA, delta)                      BODY(MSG_WORKER_JOINED, worker_joined)             \
    BODY(MSG_WORKER_LEFT, worker_left)          BODY(MSG_SUMMARY, summary)                         \
    BODY(MSG_WITHDRAW, withdraw)                                                                   \
    BARE(MSG_STOPPING, stopping)                BARE(MSG_PING, ping)
// clang-format on

#define AS_ENUM(type, name) type,
#define AS_MEMBER(type, name) struct msg_##name name;
#define AS_NOTHING(type, name)

enum msg_type { MSG_NONE, MESSAGE_TYPES(AS_ENUM, AS_ENUM) MSG_TYPE_COUNT };
extern const char *const msg_type_names[];

struct msg {
    enum msg_type type;
    int64_t id; /* of a request, repeated in its answer; 0 otherwise */
    const char *run;
    int64_t lease;
    const struct variables *variables; /* of the private worker that a request offers */
    union {
        MESSAGE_TYPES(AS_MEMBER, AS_NOTHING)
    };
};

#undef AS_ENUM
#undef AS_MEMBER
#undef AS_NOTHING

#define MSG_PART_COUNT 3
/* The parts borrow msg. */
void msg_parts(const struct msg *msg, struct part parts[MSG_PART_COUNT]);
void msg_pack(GString *out, const struct msg *msg);

struct msg_digest {
    char text[33]; /* 128 bits, in hexadecimal */
};
/* Two digests are equal only if both the messages and the salts are. */
struct msg_digest msg_digest(const struct msg *msg, const char *salt);

/* What msg points to is put in the arena. On failure, msg->id is set if it could be read. */
int msg_unpack(struct bytes bytes, struct msg *msg, struct arena *arena, struct error *err);
int msg_unpack_sharing(struct bytes bytes, const struct sharing *sharing, struct msg *msg,
                       struct arena *arena, struct error *err);
#endif
