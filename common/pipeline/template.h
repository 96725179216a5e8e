/* template.h - text with placeholders such as ${{ inputs.topic }}. A template has no logic. It is
 * read once, from left to right, so a value that is put in is never read as a template itself. */
#ifndef COMMON_PIPELINE_TEMPLATE_H
#define COMMON_PIPELINE_TEMPLATE_H
#include "common/base/json.h"
#include "common/protocol/types.h"

#define TEMPLATE_OPENING "${{"

enum template_subject {
    TEMPLATE_TASK,
    TEMPLATE_INPUT,
    TEMPLATE_ITEM,
    TEMPLATE_REPLY_TEXT,
    TEMPLATE_REPLY_DATA,
    TEMPLATE_REPLY_EXIT,
};

struct placeholder {
    const char *name; /* in full, as in agents.titler.data.title */
    enum template_subject subject;
    const char *owner;   /* the input or the participant, or NULL */
    struct texts fields; /* the path into the subject's value */
};

struct template_part {
    size_t offset;       /* where it starts in the template */
    const char *literal; /* NULL for a placeholder */
    struct placeholder placeholder;
};
struct template_parts LIST_OF(struct template_part);

/* The parts are in the arena. On failure *fault is the offset of the bad placeholder. */
int template_parse(const char *template, struct template_parts *parts, size_t *fault,
                   struct arena *arena, struct error *err);
bool template_has_placeholder(const char *template);
/* A template that renders as exactly this text. In the arena. */
const char *template_quote(const char *text, struct arena *arena);

/* What the names in a template stand for. A NULL member has no value. */
struct template_scope {
    const char *task;
    json_t *inputs; /* an object */
    json_t *item;
    /* A new reference to one part of a participant's latest reply, or NULL with the reason. */
    json_t *(*find_reply)(const void *context, const char *agent, enum template_subject part,
                          struct error *err);
    const void *context;
    /* The run has not begun, so a sample text stands for the item and for each reply. */
    bool is_rehearsal;
};

/* A string is put in as it is, and any other value as JSON. The result is in the arena. NULL if a
 * name has no value, or if the result is larger than TEXT_BYTES_MAX. */
const char *template_render(const char *template, const struct template_scope *scope,
                            struct arena *arena, struct error *err);

/* A copy of a JSON value in which each string has been rendered. A string that is one placeholder
 * and nothing else becomes that value, with its type. The caller owns the copy. */
json_t *template_render_json(json_t *value, const struct template_scope *scope, struct error *err);

/* A copy of the participant, in the arena, with its instructions and its command's arguments
 * rendered; or the participant itself, if they are no templates. Fails if a value would make an
 * argument into an option. */
const struct agent *template_render_agent(const struct agent *agent,
                                          const struct template_scope *scope, struct arena *arena,
                                          struct error *err);
#endif
