#include "broker/core/state/replay_state.h"

#include "common/pipeline/turn_names.h"

struct replay_state {
    struct turn_names *names;
    GHashTable *recorded; /* struct blob, by the turn's name */
};

struct replay_state *replay_state_create(const struct replay_source *replay)
{
    struct replay_state *state = g_new(struct replay_state, 1);
    *state = (struct replay_state){turn_names_create(), g_hash_table_new(g_str_hash, g_str_equal)};
    EACH (turn, replay->turns)
        g_hash_table_insert(state->recorded, (char *)turn->name, (void *)turn->recorded);
    return state;
}

void replay_state_destroy(struct replay_state *state)
{
    if (!state)
        return;
    turn_names_destroy(state->names);
    g_hash_table_unref(state->recorded);
    g_free(state);
}

void replay_state_apply(struct replay_state *state, const struct record *record)
{
    turn_names_feed(state->names, record);
}

const struct replay_position *replay_state_position(const struct replay_state *state, int64_t turn,
                                                    struct arena *arena)
{
    struct replay_position *position = arena_new(arena, struct replay_position, 1);
    const struct named_turn *named = turn_names_find(state->names, turn);
    if (named)
        *position = (struct replay_position){g_hash_table_lookup(state->recorded, named->name),
                                             named->calls};
    return position;
}
