#include "actors/model/ending.h"

#include <glib.h>
#include <string.h>

static const struct {
    const char *reason;
    enum ending ending;
} reasons[] = {
    {"", ENDING_NONE},
    {"null", ENDING_NONE}, /* some gateways write the absent value as text */
    {"stop", ENDING_COMPLETE},
    {"end_turn", ENDING_COMPLETE},
    {"stop_sequence", ENDING_COMPLETE},
    {"completed", ENDING_COMPLETE},
    {"complete", ENDING_COMPLETE},
    {"end", ENDING_COMPLETE},
    {"eos", ENDING_COMPLETE},
    {"eos_token", ENDING_COMPLETE},
    {"tool_calls", ENDING_CALLS},
    {"tool_call", ENDING_CALLS},
    {"tool_use", ENDING_CALLS},
    {"function_call", ENDING_CALLS},
    {"length", ENDING_OUTPUT_CAP},
    {"max_tokens", ENDING_OUTPUT_CAP},
    {"max_output_tokens", ENDING_OUTPUT_CAP},
    {"model_length", ENDING_CONTEXT},
    {"model_context_window_exceeded", ENDING_CONTEXT},
    {"cancelled", ENDING_FAULT},
    {"insufficient_system_resource", ENDING_FAULT},
    {"function_call_filter", ENDING_FAULT}, /* Gemini's word for a malformed call */
};

/* Providers keep adding to both families, as in bio_policy and server_timeout. */
static const char *const policy_parts[] = {
    "policy",    "content_filter", "refusal",    "safety",     "moderation",
    "guardrail", "sensitive",      "prohibited", "recitation", "data_inspection",
    "blocklist", "spii",           NULL};
static const char *const fault_parts[] = {"error",    "failed",    "abort", "timeout",
                                          "overload", "malformed", NULL};

static bool has_part(const char *word, const char *const *parts)
{
    for (; *parts; parts++)
        if (strcasestr(word, *parts))
            return true;
    return false;
}

bool names_policy_block(const char *word)
{
    return has_part(word, policy_parts);
}

enum ending ending_of_reason(const char *reason)
{
    /* Gemini adds detail after a colon. */
    size_t length = strcspn(reason, ":");
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (strlen(reasons[i].reason) == length &&
            g_ascii_strncasecmp(reason, reasons[i].reason, length) == 0)
            return reasons[i].ending;
    if (names_policy_block(reason))
        return ENDING_BLOCKED;
    return has_part(reason, fault_parts) ? ENDING_FAULT : ENDING_UNKNOWN;
}
