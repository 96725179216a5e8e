/* scope.h - what a participant's templates stand for at its point in the conversation: the task and
 * inputs on the root message, the item of a for_each, and the replies so far. */
#ifndef BROKER_CORE_STATE_SCOPE_H
#define BROKER_CORE_STATE_SCOPE_H
#include "broker/core/state/run.h"
#include "common/pipeline/template.h"

/* The latest reply of that participant, up to and including `last`; or NULL. */
const struct message *conversation_reply_of(const struct message *last, const char *agent);

/* It borrows from the run. */
struct template_scope scope_of(const struct activation *activation);

/* The participant as its actor is sent it, and a `prompt` in its scope. Both are in the arena, and
 * NULL if a template cannot be filled in. */
const struct agent *scope_render_agent(const struct activation *activation, struct arena *arena,
                                       struct error *err);
const char *scope_render_prompt(const struct activation *activation, const char *prompt,
                                struct arena *arena, struct error *err);
/* Fails if either of those would. */
int scope_check(const struct activation *activation, struct error *err);

/* Those that go with a `prompt`. The list is in the arena. */
struct attachment_list scope_prompt_attachments(const struct activation *activation,
                                                const char *prompt, struct arena *arena);

/* Describes an item that has begun. In the run's arena. */
const struct item *scope_add_item(struct run *run, const struct message *parent,
                                  const struct record_item_started *started);
/* What a turn is sent in place of a message that holds the long list of a for_each around that
 * turn. NULL for any other message. */
const char *scope_shortened_text(const struct turn *turn, const struct message *message);
#endif
