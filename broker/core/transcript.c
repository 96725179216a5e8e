#include "broker/core/transcript.h"

#include "common/each.h"
#include "common/limits.h"

const struct utterance **conversation_up_to(const struct utterance *last, struct arena *arena)
{
    const struct utterance **conversation =
        arena_new(arena, const struct utterance *, (size_t)last->depth);
    for (; last; last = last->parent)
        conversation[last->depth - 1] = last;
    return conversation;
}

/* The entries that one participant is sent. */
struct view {
    GArray *entries;
    const struct activation *activation;
    const struct trim *trim; /* or NULL */
    bool noted;              /* the trim's note has its place */
    struct arena *arena;
};

/* What a provider counted and signed before a trim or an edit was for a prefix that is no
 * longer sent. */
static void unbind(struct entry *entry, struct arena *arena)
{
    struct reply *reply = arena_new(arena, struct reply, 1);
    *reply = *entry->reply;
    reply->state = NULL;
    entry->reply = reply;
    entry->usage = NULL;
}

static void add(struct view *view, struct entry entry)
{
    const struct record_context_trimmed *trim = view->trim ? view->trim->record : NULL;
    entry.pinned =
        entry.id == view->activation->run->task->id || entry.id == view->activation->input->id;
    if (trim && entry.id < trim->keep_from && !entry.pinned && entry.id != trim->pinned)
        return;
    if (trim && entry.id >= trim->keep_from && !view->noted) {
        struct entry note = {.id = trim->keep_from,
                             .role = ROLE_USER,
                             .text = trim->text,
                             .note = true,
                             .pinned = true};
        g_array_append_val(view->entries, note);
        view->noted = true;
    }
    if (entry.reply && entry.id < MAX(trim ? view->trim->id : 0, view->activation->run->edited_at))
        unbind(&entry, view->arena);
    g_array_append_val(view->entries, entry);
}

static void add_own_entries(struct view *view, const struct turn *turn)
{
    EACH_IN (const struct entry, entry, turn->entries)
        add(view, *entry);
}

/* A participant sees its own turns step by step, and of the others only what they said. */
static void add_utterance(struct view *view, const struct utterance *utterance)
{
    const struct agent *author = utterance->turn ? utterance->turn->activation->agent : NULL;
    if (author == view->activation->agent && author->model)
        add_own_entries(view, utterance->turn);
    else
        add(view, (struct entry){.id = utterance->id,
                                 .role = ROLE_USER,
                                 .agent = author ? author->name : NULL,
                                 .text = utterance->text});
}

static struct entry_list view_of(const struct turn *turn, struct arena *arena)
{
    const struct activation *activation = turn->activation;
    const struct agent *reader = activation->agent;
    const struct utterance **conversation = conversation_up_to(activation->input, arena);
    int64_t depth = activation->input->depth;
    bool reads_only_the_last = reader->command && !reader->input_json;

    struct view view = {g_array_new(FALSE, FALSE, sizeof(struct entry)), activation,
                        g_hash_table_lookup(activation->run->trims, reader->name), false, arena};
    for (int64_t i = reads_only_the_last ? depth - 1 : 0; i < depth; i++)
        add_utterance(&view, conversation[i]);
    add_own_entries(&view, turn);
    size_t count = view.entries->len;
    return (struct entry_list){arena_adopt(arena, g_array_free(view.entries, FALSE)), count};
}

struct msg_page transcript_page(const struct turn *turn, size_t from, struct arena *arena)
{
    struct entry_list all = view_of(turn, arena);
    from = MIN(from, all.count);
    size_t end = from;
    for (size_t bytes = 0; end < all.count && bytes <= PAGE_BYTES; end++)
        bytes += shape_packed_size(entry_shape(), &all.items[end]);
    return (struct msg_page){{all.items + from, end - from}, end < all.count};
}

bool transcript_trim(const struct turn *turn, size_t keep, struct record_context_trimmed *trim,
                     struct arena *arena)
{
    const struct activation *activation = turn->activation;
    struct entry_list all = view_of(turn, arena);
    int64_t dropped = 0;
    for (size_t i = 0; i < keep && keep < all.count; i++)
        dropped += !all.items[i].pinned;
    if (!dropped)
        return false;
    const struct trim *earlier =
        g_hash_table_lookup(activation->run->trims, activation->agent->name);
    dropped += earlier ? earlier->record->dropped : 0;
    *trim = (struct record_context_trimmed){
        .keep_from = all.items[keep].id,
        .pinned = activation->input->id,
        .dropped = dropped,
        .text = arena_printf(
            arena,
            "[To fit the context, %" G_GINT64_FORMAT
            " earlier messages and tool results were dropped here. "
            "The work that they did stands. Look again at anything that you still need.]",
            dropped)};
    return true;
}
