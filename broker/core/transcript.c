#include "broker/core/transcript.h"

#include <string.h>

#include "common/base/each.h"
#include "common/base/limits.h"
#include "common/base/text.h"

const struct utterance **conversation_up_to(const struct utterance *last, struct arena *arena)
{
    const struct utterance **conversation =
        arena_new(arena, const struct utterance *, (size_t)last->depth);
    for (; last && last->depth; last = last->parent)
        conversation[last->depth - 1] = last;
    return conversation;
}

/* The entries that one participant is sent. */
struct view {
    GArray *entries;
    const struct turn *turn;
    const struct turn
        *answerer;          /* the turn that followed the message in hand, if one did at once */
    int64_t unbound_before; /* an entry's id */
    bool noted;             /* the trim's note has its place */
    struct arena *arena;
};

/* What a provider counted and signed before a trim or an edit was for a prefix that is no
 * longer sent. */
static void unbind(struct entry *entry, struct arena *arena)
{
    struct reply *reply = arena_new(arena, struct reply, 1);
    *reply = *entry->reply;
    reply->state = reply->state && reply->state->portable ? reply->state : NULL;
    entry->reply = reply;
    entry->usage = NULL;
}

static const struct utterance *anchor_of(const struct turn *turn)
{
    const struct activation *activation = turn->activation;
    if (!run_is_conversation(activation->run))
        return activation->input;
    return turn->input->source == PROMPT_EVERY ? activation->anchor : turn->input;
}

static bool is_pinned(const struct turn *turn, int64_t id)
{
    return id == turn->activation->run->task->id || id == turn->input->id ||
           id == anchor_of(turn)->id;
}

static void add(struct view *view, struct entry entry)
{
    const struct record_context_trimmed *trim = view->turn->trim ? view->turn->trim->record : NULL;
    entry.pinned = is_pinned(view->turn, entry.id);
    if (trim && entry.id < trim->keep_from && !entry.pinned && entry.id != trim->pinned &&
        entry.id != trim->anchor)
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
    if (entry.reply && entry.id < view->unbound_before)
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
    const struct agent *reader = view->turn->activation->agent;
    bool is_for_model = reader->model && !reader->external;
    const char *text = utterance->text;
    /* Providers refuse an empty message, and leaving it out would hide that the step ran. */
    if (author && text_is_blank(text) && (is_for_model || reader->claude_code))
        text = "(no output)";
    if (utterance->source == PROMPT_ITEM && (is_for_model || reader->claude_code))
        text =
            arena_printf(view->arena, "%s\n%s",
                         utterance->is_joined ? "For this item:" : "Work on this item only:", text);
    if (author == reader && !utterance->is_joined && utterance->turn->entries->len)
        add_own_entries(view, utterance->turn);
    else
        add(view, (struct entry){.id = utterance->id,
                                 .role = ROLE_USER,
                                 .agent = author ? author->name : NULL,
                                 .text = text});
    /* A model that is sent its own reply last answers nothing, or refuses. */
    const struct turn *answerer = view->answerer;
    if (author == reader && !utterance->is_joined && answerer &&
        answerer->activation->agent == reader && (reader->model || reader->claude_code))
        add(view, (struct entry){.id = utterance->id,
                                 .role = ROLE_USER,
                                 .text = "Go on with the next round."});
}

/* What woke another participant is its own affair, and so is what it said before it was woken. */
static bool is_aside(const struct utterance *utterance, const struct agent *reader)
{
    return utterance && utterance->addressee && utterance->addressee->agent != reader &&
           utterance->source != PROMPT_FEEDBACK;
}

static void pin(GPtrArray *lineage, const struct run *run, int64_t id)
{
    const struct utterance *utterance = g_hash_table_lookup(run->utterances, &id);
    if (!utterance || !utterance->depth || g_ptr_array_find(lineage, utterance, NULL))
        return;
    guint at = lineage->len;
    while (at > 0 && ((const struct utterance *)lineage->pdata[at - 1])->id < id)
        at--;
    g_ptr_array_insert(lineage, (int)at, (void *)utterance);
}

/* Where the conversation stood before the agent first spoke; or, if that was in an earlier round of
 * a repeat, before that repeat. */
static const struct utterance *before_own_turns(const struct turn *turn)
{
    const char *key = turn->activation->key;
    const char *first_key = turn->first->activation->key;
    size_t shared = 0;
    while (key[shared] && key[shared] == first_key[shared])
        shared++;
    bool differs = key[shared] != first_key[shared];
    while (shared && g_ascii_isdigit(key[shared - 1]))
        shared--;
    bool is_later_round = differs && shared && key[shared - 1] == '#';
    const struct utterance *at = turn->first->activation->input;
    while (is_later_round && at->turn && strncmp(at->turn->activation->key, key, shared) == 0)
        at = at->turn->activation->input;
    return at;
}

/* What the turn is sent of the conversation, newest first. It looks no further back than that, so
 * a turn of a long conversation costs no more than one of a short. */
static GPtrArray *lineage_of(struct view *view)
{
    const struct turn *turn = view->turn;
    const struct activation *activation = turn->activation;
    const struct agent *reader = activation->agent;
    const struct record_context_trimmed *trim = turn->trim ? turn->trim->record : NULL;
    GPtrArray *lineage = g_ptr_array_new();
    int64_t own_turns = 0;
    for (const struct utterance *at = turn->input, *next = NULL; at && at->depth;
         next = at, at = at->parent) {
        /* Claude Code's session has all up to its own last reply. */
        bool is_remembered = activation->session_id && at->turn && !at->is_joined &&
                             at->turn->activation->agent == reader;
        if (is_remembered && at != turn->input)
            return lineage;
        if (at->turn && at->turn->activation->agent == reader && reader->keep_turns.known &&
            ++own_turns > reader->keep_turns.value) {
            view->unbound_before = MAX(view->unbound_before, turn->id);
            at = before_own_turns(turn);
        }
        if (!at->depth || (trim && at->id < trim->keep_from))
            break;
        if (!is_aside(at, reader) &&
            !(at->turn && is_aside(next, reader) && next->addressee == at->turn->activation))
            g_ptr_array_add(lineage, (void *)at);
        if (is_remembered || (reader->command && !reader->input_json && !reader->claude_code))
            return lineage;
    }
    pin(lineage, activation->run, turn->input->id);
    pin(lineage, activation->run, anchor_of(turn)->id);
    pin(lineage, activation->run, trim ? trim->pinned : 0);
    pin(lineage, activation->run, trim ? trim->anchor : 0);
    pin(lineage, activation->run, activation->run->task->id);
    return lineage;
}

static struct entry_list view_of(const struct turn *turn, struct arena *arena)
{
    if (!turn->input)
        return (struct entry_list){0};
    struct view view = {g_array_new(FALSE, FALSE, sizeof(struct entry)),
                        turn,
                        NULL,
                        MAX(turn->trim ? turn->trim->id : 0, turn->activation->run->edited_at),
                        false,
                        arena};
    g_autoptr(GPtrArray) lineage = lineage_of(&view);
    for (guint i = lineage->len; i-- > 0;) {
        const struct utterance *next = i ? lineage->pdata[i - 1] : NULL;
        view.answerer = !next ? turn : next->turn;
        view.answerer = next && next->is_joined ? NULL : view.answerer;
        add_utterance(&view, lineage->pdata[i]);
    }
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
    struct entry_list all = view_of(turn, arena);
    int64_t dropped = 0;
    for (size_t i = 0; i < keep && keep < all.count; i++)
        dropped += !all.items[i].pinned;
    if (!dropped)
        return false;
    dropped += turn->trim ? turn->trim->record->dropped : 0;
    *trim = (struct record_context_trimmed){
        .keep_from = all.items[keep].id,
        .pinned = turn->input->id,
        .anchor = anchor_of(turn)->id,
        .dropped = dropped,
        .text = arena_printf(
            arena,
            "[To fit the context, %" G_GINT64_FORMAT
            " earlier messages and tool results were dropped here. "
            "The work that they did stands. Look again at anything that you still need.]",
            dropped)};
    return true;
}
