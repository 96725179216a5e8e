/* questions.h - requests of the kind `question`: those of ask_user, and those of MCP servers. */
#ifndef BROKER_CORE_HANDLERS_QUESTIONS_H
#define BROKER_CORE_HANDLERS_QUESTIONS_H
#include "broker/core/state/context.h"

/* Puts the question of the call of ask_user at that index of the latest decision, unless it is
 * blank. */
void questions_ask(struct core *core, const struct lease *lease, int64_t report, size_t index);
/* What the model reads. The question is closed, or NULL if it was blank. */
struct action_result questions_result(const struct approval *question, struct arena *arena);

/* A server's question lasts only as long as the call in which it is asked. */
void questions_ask_for_server(struct core *core, const struct lease *lease, int64_t report,
                              const struct server_question *question);
struct msg_proceed questions_answer_for_server(const struct turn *turn);

/* Checks that the verdict suits the request, of whatever kind. For a form, it also checks the text,
 * and sets the answer's `arguments` to the form's values. */
int questions_check_answer(const struct record_approval_requested *request,
                           struct record_approval_answered *answer, struct arena *arena,
                           struct error *err);
#endif
