#include "actors/sdk/c/failure.h"

#include <string.h>

#include "common/base/limits.h"

int failure_set(struct troupe_error *out, enum troupe_code code, const char *format, ...)
{
    if (!out)
        return -1;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    struct error line; /* error_set truncates on a character boundary */
    error_set(&line, "%s", text);
    out->code = code;
    g_strlcpy(out->message, line.text, sizeof out->message);
    return -1;
}

int failure_pass_on(struct troupe_error *out, const struct error *cause)
{
    return failure_set(out, TROUPE_ERROR_FAILED, "%s", cause->text);
}

int failure_check_text(struct troupe_error *out, const char *what, const char *text)
{
    if (!text)
        return failure_set(out, TROUPE_ERROR_INVALID, "%s is missing", what);
    if (strlen(text) > TEXT_BYTES_MAX)
        return failure_set(out, TROUPE_ERROR_INVALID, "%s is larger than %zu MiB", what,
                           TEXT_BYTES_MAX / MIB);
    return g_utf8_validate(text, -1, NULL)
               ? 0
               : failure_set(out, TROUPE_ERROR_INVALID, "%s is not UTF-8", what);
}

int failure_of_refusal(struct troupe_error *out, enum refusal code, const char *error)
{
    static const enum troupe_code codes[] = {[REFUSAL_OTHER] = TROUPE_ERROR_FAILED,
                                             [REFUSAL_BUDGET] = TROUPE_ERROR_BUDGET_EXCEEDED,
                                             [REFUSAL_IN_FLIGHT] = TROUPE_ERROR_TURN_IN_FLIGHT,
                                             [REFUSAL_CLOSED] = TROUPE_ERROR_CLOSED,
                                             [REFUSAL_INVALID] = TROUPE_ERROR_INVALID,
                                             [REFUSAL_CONFLICT] = TROUPE_ERROR_FAILED};
    return failure_set(out, codes[code], "%s", error);
}

const char *failure_remedy(const struct cause *cause, struct remedy_subject subject,
                           UNUSED struct arena *arena)
{
    static const char *const remedies[] = {
        [CAUSE_RUN_BUDGET] = "pass a higher max_usd to troupe_run_resume",
        [CAUSE_SHARED_BUDGET] = "raise it with `troupe budget set`",
        [CAUSE_UNKNOWN_BUDGET] = "make it with `troupe budget set`",
        [CAUSE_NO_CASE] = "then pass the pipeline to troupe_run_fork",
        [CAUSE_MISSING_VARIABLE] = "set it with setenv",
        [CAUSE_NO_WORKERS] = "start one with `troupe worker`",
        [CAUSE_MISSING_TAGS] = "start one that has them",
        [CAUSE_RUNNING] = "call troupe_run_interrupt before you change it",
        [CAUSE_TURN_IN_FLIGHT] = "call troupe_conversation_wait, _respond or _interrupt",
        [CAUSE_DISK_FULL] = "`troupe prune` deletes finished runs to make room"};
    if (cause->kind == CAUSE_RUN_BUDGET && subject.is_conversation)
        return "raise it with troupe_conversation_set_budget";
    return cause->kind < G_N_ELEMENTS(remedies) ? remedies[cause->kind] : NULL;
}
