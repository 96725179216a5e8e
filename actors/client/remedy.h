/* remedy.h - adds a program's own advice to the errors that the broker sends. The broker gives only
 * the facts and their typed cause, since it cannot know what the user has at hand. */
#ifndef ACTORS_CLIENT_REMEDY_H
#define ACTORS_CLIENT_REMEDY_H
#include "common/protocol/message.h"

/* The run that an error is about. */
struct remedy_subject {
    const char *run; /* NULL if there is none */
    bool is_conversation;
    bool is_paused; /* a conversation then takes no prompt until it is resumed */
};

/* What to do about the cause, as a clause that follows the error; or NULL. */
typedef const char *remedy_wording(const struct cause *cause, struct remedy_subject subject,
                                   struct arena *arena);

/* For the whole program. Until it is called, errors stay as the broker sent them. */
void remedy_set_wording(remedy_wording *wording);

/* The error with its remedy, in the arena. The cause may be NULL. */
const char *remedy_append(const char *error, const struct cause *cause,
                          struct remedy_subject subject, struct arena *arena);
/* Does that for every error in an answer that was unpacked into the arena. */
void remedy_append_all(struct msg *answer, struct arena *arena);
#endif
