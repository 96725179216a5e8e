/* draft.h - a reply while it arrives, in the terms that all three APIs share. */
#ifndef ACTORS_MODEL_DRAFT_H
#define ACTORS_MODEL_DRAFT_H
#include "actors/model/attempt.h"
#include "actors/model/ending.h"
#include "actors/model/think_tags.h"
#include "actors/model/vendor.h"
#include "common/base/limits.h"
#include "common/base/loose_json.h"

/* Text, calls and state together. */
#define REPLY_BYTES_MAX (2 * TEXT_BYTES_MAX)
#define REPLY_PIECES_MAX 4096

#define NO_INDEX (-1)

enum piece_kind {
    PIECE_CALL,  /* `fields` has its id and name, and `body` its arguments */
    PIECE_BLOCK, /* anything else that may have to be sent back */
};

struct piece {
    enum piece_kind kind;
    int64_t index; /* the provider's index for it, or NO_INDEX */
    json_t *fields;
    GString *body; /* what arrives in fragments */
    bool is_whole;
};

struct draft {
    struct quirks quirks;
    const struct call_hooks *hooks;

    GString *text;                /* as it came, with any reasoning in tags at its start */
    struct think_scanner scanner; /* how much of that has been shown */
    GString *refusal;
    GString *reasoning; /* that goes back as reasoning_content */
    GPtrArray *pieces;  /* in the order they were opened */
    json_t *fields;     /* of the message as a whole, to be sent back */
    size_t held_bytes;
    bool text_was_streamed;
    enum phase phase; /* of the text */

    json_t *usage; /* as the provider wrote it */
    bool usage_is_final;
    json_t *error;      /* the first that the provider reported */
    enum ending ending; /* set once the model has finished writing */
    char *reason;       /* the provider's word for that ending, or NULL */
    bool ended;         /* the stream's last event has come */
    bool too_large;
};

struct draft *draft_create(const struct model *model, const struct call_hooks *hooks);
void draft_destroy(struct draft *draft);

/* Past a limit these keep nothing more, and set too_large. */
void draft_add_text(struct draft *draft, const char *text);
/* Shows the end of the text, which was held back in case it began a tag. */
void draft_end_text(struct draft *draft);
/* Replaces the reply's text, without streaming the new text to watchers. */
void draft_replace_text(struct draft *draft, const char *text);
/* Passes reasoning on to whoever watches. It is not kept. */
void draft_show_reasoning(const struct draft *draft, const char *text);
void draft_append(struct draft *draft, GString *to, const char *text);
/* Sets a member of `fields`, counting it against the size limit. Does nothing for a NULL value. */
void draft_keep(struct draft *draft, json_t *fields, const char *key, json_t *value);
void draft_keep_all(struct draft *draft, json_t *fields, json_t *object);
/* Adds to a call's arguments, which some servers give as an object and not as its text. */
void draft_add_arguments(struct draft *draft, struct piece *call, const json_t *arguments);
struct piece *draft_open(struct draft *draft, enum piece_kind kind, int64_t index);

/* The latest piece of that kind with that index, or NULL. NO_INDEX matches any. */
struct piece *draft_find(const struct draft *draft, enum piece_kind kind, int64_t index);
/* The object's integer member of that name, or NO_INDEX. */
int64_t draft_index(const json_t *object, const char *name);
/* False for a block, and for a call that never got a name. */
bool piece_is_call(const struct piece *piece);

/* Takes any API's word for why the model stopped; "" is ignored. */
void draft_stop(struct draft *draft, const char *reason);
bool draft_is_refusal(const struct draft *draft);
/* `report` is an event or a body, in any of the forms that call_failure.h reads. */
void draft_fail(struct draft *draft, json_t *report);
/* Later counts replace earlier ones. Does nothing for an absent value. */
void draft_add_usage(struct draft *draft, json_t *usage);

/* The finished reply, or NULL if it is too large. `state` may be NULL. */
const struct reply *draft_reply(const struct draft *draft, const struct model *model,
                                const json_t *state, struct arena *arena);
#endif
