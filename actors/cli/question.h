/* question.h - asking the person at the terminal about one request, a line at a time. */
#ifndef ACTORS_CLI_QUESTION_H
#define ACTORS_CLI_QUESTION_H
#include "actors/client/blocking.h"

enum question_state {
    QUESTION_OPEN,
    QUESTION_ANSWERED, /* or found to have been answered elsewhere */
    QUESTION_LEFT,     /* for later; also at the end of input */
};

typedef struct question Question;

/* A descriptor to read the person's answers from, or -1 if nobody is there. Do not close it. */
int question_terminal(void);

/* Shows the request and the choices. Whatever was typed before is thrown away. If it takes the
 * place of one that the person may still be answering, it first waits for a line. */
struct question *question_ask(struct client *client, const struct approval_row *request,
                              bool replaces_another);
void question_destroy(struct question *question);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Question, question_destroy)

const char *question_id(const struct question *question);
/* Call it when the terminal is readable. */
enum question_state question_read(struct question *question);
#endif
