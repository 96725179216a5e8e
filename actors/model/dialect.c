#include "actors/model/dialect.h"

static const struct dialect dialects[] = {
    [API_OPENAI_CHAT] = {"/chat/completions", chat_frame, "messages", chat_add_message,
                         chat_read_event, chat_read_whole, chat_state},
    [API_OPENAI_RESPONSES] = {"/responses", responses_frame, "input", responses_add_message,
                              responses_read_event, responses_read_whole, responses_state},
    [API_ANTHROPIC] = {"/messages", anthropic_frame, "messages", anthropic_add_message,
                       anthropic_read_event, anthropic_read_whole, anthropic_state},
};

const struct dialect *dialect_of(enum api api)
{
    g_assert(api != API_NONE && api < G_N_ELEMENTS(dialects));
    return &dialects[api];
}
