/* record.h - one fact about a run. The same bytes are journaled and published. */
#ifndef COMMON_PROTOCOL_RECORD_H
#define COMMON_PROTOCOL_RECORD_H
#include "common/protocol/types.h"

#include "common/protocol/declare.h"

#include "common/protocol/record.def"

#include "common/protocol/undefine.h"

/* Every type. BODY(TYPE, name) has the fields of struct record_name; BARE has none of its own. */
#define RECORD_TYPES(BODY, BARE)                                                                   \
    BODY(RECORD_RUN_STARTED, run_started)                                                          \
    BODY(RECORD_TURN_STARTED, turn_started)                                                        \
    BODY(RECORD_TURN_RESUMED, turn_resumed)                                                        \
    BODY(RECORD_STEP_STARTED, step_started)                                                        \
    BODY(RECORD_CALL_RESERVED, call_reserved)                                                      \
    BODY(RECORD_MODEL_CALL, model_call)                                                            \
    BARE(RECORD_COMMAND_STARTED, command_started)                                                  \
    BODY(RECORD_TURN_FINISHED, turn_finished)                                                      \
    BODY(RECORD_OUTPUT, output)                                                                    \
    BODY(RECORD_INTERMEDIATE, intermediate)                                                        \
    BODY(RECORD_ACTOR_DIED, actor_died)                                                            \
    BODY(RECORD_LEASE_ENDED, lease_ended)                                                          \
    BODY(RECORD_RUN_STOPPING, run_stopping)                                                        \
    BODY(RECORD_RUN_PAUSED, run_paused)                                                            \
    BODY(RECORD_RUN_RESUMED, run_resumed)                                                          \
    BODY(RECORD_RUN_FINISHED, run_finished)

#define AS_ENUM(type, name) type,
#define AS_MEMBER(type, name) struct record_##name name;
#define AS_NOTHING(type, name)

enum record_type { RECORD_NONE, RECORD_TYPES(AS_ENUM, AS_ENUM) RECORD_TYPE_COUNT };
extern const char *const record_type_names[];

struct record {
    int64_t seq;     /* rises over the whole journal */
    int64_t run_seq; /* 1, 2, 3... within its run */
    int64_t time;    /* milliseconds since 1970 */
    const char *run;
    enum record_type type;
    const char *agent;
    int64_t pid;
    int64_t turn;
    int64_t lease;
    int64_t report; /* the id of the actor's report that caused it, so a repeat can be told */
    union {
        RECORD_TYPES(AS_MEMBER, AS_NOTHING)
    };
};

#undef AS_ENUM
#undef AS_MEMBER
#undef AS_NOTHING

#define RECORD_PART_COUNT 2
/* The parts borrow the record. */
void record_parts(const struct record *record, struct part parts[RECORD_PART_COUNT]);
void record_pack(GString *out, const struct record *record);

/* What the record points to is put in the arena. */
int record_unpack(struct bytes bytes, struct record *record, struct arena *arena,
                  struct error *err);
#endif
