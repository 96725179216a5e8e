#include "actors/kinds/agent/interpret.h"

#include <inttypes.h>

#include "actors/kinds/agent/coercion.h"
#include "actors/kinds/agent/model_text.h"
#include "common/base/text.h"

/* Far beyond any real step, and small enough that its record fits a message. */
#define ACTIONS_MAX 1000

static struct decision fault(const char *why)
{
    return (struct decision){.fault = why};
}

/* Nothing in it is run, since its last words may be missing. Work with tools can be done in smaller
 * pieces, so the model is asked for that. An answer that is too long needs a larger cap. */
static struct decision interpret_cut_reply(const struct interpreter *interpreter,
                                           const struct reply *reply, struct arena *arena)
{
    bool may_hold_actions = interpreter->reasoner == &schema_reasoner && interpreter->tools.count &&
                            !text_is_blank(reply->text);
    if (!reply->cut_call && !may_hold_actions)
        return (struct decision){0};
    const char *location =
        reply->cut_call ? arena_printf(arena, ", in a call to %s", reply->cut_call) : "";
    return fault(arena_printf(arena,
                              "it was cut off at the limit of %" PRId64
                              " output tokens%s, so none of its calls ran. Do the work in smaller "
                              "pieces, such as by writing a long file in several parts.",
                              interpreter->max_tokens, location));
}

static struct decision check_answer(const struct interpreter *interpreter,
                                    const struct reply *reply, struct decision decision,
                                    struct arena *arena)
{
    struct error err;
    const char *text = decision.answer ? decision.answer : reply->text;
    if (interpreter->output_schema) {
        const char *bare;
        json_auto_t *value = parse_model_json(text, &bare, arena, &err);
        if (value && schema_validate(interpreter->output_schema, value, &err) == 0) {
            decision.answer = g_str_equal(bare, reply->text) ? NULL : bare;
            return decision;
        }
    }
    const char *tool = find_written_call(text, interpreter->tools);
    if (tool)
        return fault(
            arena_printf(arena,
                         "it has a call to %s written as text, so nothing ran. Make a real "
                         "tool call, or give your answer.",
                         tool));
    if (interpreter->output_schema)
        return fault(arena_printf(arena, "the answer does not follow its schema: %s", err.text));
    return decision;
}

static void coerce_action(struct action *action, struct tool_offer_list tools, struct arena *arena)
{
    EACH (tool, tools)
        if (g_str_equal(tool->name, action->tool))
            action->arguments = coerce_arguments(action->arguments, tool->parameters, arena);
}

struct decision interpret_reply(const struct interpreter *interpreter, const struct reply *reply,
                                int64_t step, struct arena *arena)
{
    if (reply->stop == STOP_REFUSAL)
        return (struct decision){0};
    if (reply->stop == STOP_LENGTH)
        return interpret_cut_reply(interpreter, reply, arena);
    if (!reply->calls.count && text_is_blank(reply->text))
        return fault("it is empty, with no tool call and no answer.");
    if (!reply->calls.count && reply->phase == PHASE_COMMENTARY &&
        interpreter->reasoner == &native_reasoner)
        return fault("it has only commentary, with no tool call and no final answer.");

    struct decision decision = interpreter->reasoner->interpret(reply, step, arena);
    if (decision.actions.count > ACTIONS_MAX)
        return fault("it has more than " G_STRINGIFY(ACTIONS_MAX) " calls");
    for (size_t i = 0; i < decision.actions.count; i++)
        coerce_action((struct action *)&decision.actions.items[i], interpreter->tools, arena);
    return decision.completed ? check_answer(interpreter, reply, decision, arena) : decision;
}
