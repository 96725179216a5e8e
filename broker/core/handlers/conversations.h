/* conversations.h - runs of one agent that stay open for prompts. */
#ifndef BROKER_CORE_HANDLERS_CONVERSATIONS_H
#define BROKER_CORE_HANDLERS_CONVERSATIONS_H
#include "broker/core/handlers/handler.h"

handler on_prompt, on_clear, on_close;

/* Fails unless the pipeline is one agent that can hold a conversation. */
int conversations_check(const struct pipeline *pipeline, struct error *err);
/* Cuts the turn in flight short. False if there is none. */
bool conversations_interrupt(struct core *core, struct run *run);
#endif
