#include "actors/cli/advice.h"

#include "actors/cli/describe.h"
#include "actors/cli/options.h"
#include "actors/cli/print.h"
#include "common/base/each.h"
#include "common/pipeline/pipeline.h"

static bool goes_on_with_a_prompt(struct remedy_subject subject)
{
    return subject.is_conversation && !subject.is_paused;
}

static const char *raise_shared(const struct cause *cause, struct remedy_subject subject,
                                struct arena *arena)
{
    if (g_str_has_prefix(cause->name, BATCH_PREFIX))
        return "run the batch again with a larger --budget";
    const char *raise = arena_printf(arena, "raise it with `troupe budget set %s USD`%s",
                                     cause->name, cause->periodic ? " or let it start anew" : "");
    return goes_on_with_a_prompt(subject)
               ? raise
               : arena_printf(arena, "%s, then `troupe resume %s`", raise, subject.run);
}

static const char *start_with_tags(struct texts tags, struct arena *arena)
{
    GString *advice = g_string_new("start one with");
    EACH (tag, tags)
        g_string_append_printf(advice, " --tag %s", *tag);
    return arena_adopt(arena, g_string_free(advice, FALSE));
}

static const char *how_to_finish_turn(enum run_status status)
{
    if (status == RUN_PAUSED)
        return "finish it with `troupe resume`";
    return status == RUN_WAITING ? "answer what `troupe approvals` lists" : "wait for it";
}

const char *advice_for(const struct cause *cause, struct remedy_subject subject,
                       struct arena *arena)
{
    switch (cause->kind) {
    case CAUSE_RUN_BUDGET:
        return arena_printf(arena, "raise it with `troupe %s --budget USD %s`",
                            goes_on_with_a_prompt(subject) ? "send" : "resume", subject.run);
    case CAUSE_SHARED_BUDGET:
        return raise_shared(cause, subject, arena);
    case CAUSE_UNKNOWN_BUDGET:
        return arena_printf(arena, "make it with `troupe budget set %s USD`", cause->name);
    case CAUSE_NO_CASE:
        return "then resume with --reload";
    case CAUSE_MISSING_VARIABLE:
        return arena_printf(arena, "export %s=...", cause->name);
    case CAUSE_NO_WORKERS:
        return "start one with `troupe worker`";
    case CAUSE_MISSING_TAGS:
        return start_with_tags(cause->tags, arena);
    case CAUSE_PRIVATE_RUN:
        return "use it there, without --broker";
    case CAUSE_RUNNING:
        return "`troupe interrupt` it before you change it";
    case CAUSE_TURN_IN_FLIGHT:
        return arena_printf(arena, "%s, or end it with `troupe interrupt`",
                            how_to_finish_turn(cause->status));
    case CAUSE_NOT_CONVERSATION:
        return "`troupe cancel` ends it";
    case CAUSE_UNKNOWN_KEY:
        return "`troupe keys list` shows them";
    case CAUSE_DISK_FULL:
        return "`troupe prune` deletes finished runs to make room";
    case CAUSE_PROVIDER: /* without a name, the run is still trying by itself */
        return cause->name ? arena_printf(arena, "then `troupe resume %s`", subject.run) : NULL;
    default:
        return NULL;
    }
}

int exit_status_of_refusal(const struct msg *answer)
{
    const struct cause *cause = answer->type == MSG_REFUSED ? answer->refused.cause : NULL;
    bool is_misuse =
        cause && (cause->kind == CAUSE_MISSING_VARIABLE || cause->kind == CAUSE_INVALID_ARGUMENTS);
    return is_misuse ? EXIT_USAGE : EXIT_FAILED;
}
