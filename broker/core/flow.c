#include "broker/core/flow.h"

struct walk {
    const struct flow_visitor *visitor;
    GString *key; /* "/2" is the third step of the root; nested steps add to it */
};

static enum flow_state walk_step(struct walk *walk, const struct step *step,
                                 const struct utterance **conversation);

static enum flow_state walk_sequence(struct walk *walk, const struct step *sequence,
                                     const struct utterance **conversation)
{
    size_t length = walk->key->len;
    enum flow_state state = FLOW_DONE;
    for (size_t i = 0; i < sequence->steps.count && state == FLOW_DONE; i++) {
        g_string_append_printf(walk->key, "/%zu", i);
        state = walk_step(walk, &sequence->steps.items[i], conversation);
        g_string_truncate(walk->key, length);
    }
    return state;
}

static enum flow_state walk_step(struct walk *walk, const struct step *step,
                                 const struct utterance **conversation)
{
    switch (step->kind) {
    case STEP_AGENT:
        return walk->visitor->visit(walk->visitor->context, walk->key->str, step, conversation);
    case STEP_SEQUENCE:
        return walk_sequence(walk, step, conversation);
    case STEP_NONE:
        break;
    }
    g_assert_not_reached();
}

enum flow_state flow_walk(const struct step *root, const struct utterance *task,
                          const struct flow_visitor *visitor)
{
    g_autoptr(GString) key = g_string_new(NULL);
    return walk_step(&(struct walk){visitor, key}, root, &task);
}
