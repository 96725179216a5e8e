#include "common/pipeline/shortening.h"

#include <string.h>

#include "common/base/text.h"

#define BLANK "[This result was removed to fit the context.]"
#define CUT_NOTE_BYTES_MAX 100
/* A short result, such as an id or an exit status, is worth more than the little that it costs. */
#define BLANKED_BYTES_MIN 160

int64_t shortening_bytes_at_most(int64_t max_bytes)
{
    return max_bytes ? max_bytes + CUT_NOTE_BYTES_MAX : (int64_t)strlen(BLANK);
}

bool shortening_changes(const struct entry *entry, int64_t max_bytes)
{
    if (entry->role != ROLE_TOOL)
        return false;
    int64_t length = entry->text ? (int64_t)strlen(entry->text) : 0;
    return max_bytes ? length > shortening_bytes_at_most(max_bytes)
                     : length >= BLANKED_BYTES_MIN || entry->attachments.count;
}

void shortening_apply(struct entry *entry, int64_t max_bytes, struct arena *arena)
{
    if (!shortening_changes(entry, max_bytes))
        return;
    entry->text = max_bytes ? shortening_cut_middle(entry->text, max_bytes, arena) : BLANK;
    entry->attachments = max_bytes ? entry->attachments : (struct attachment_list){0};
    entry->shortened = true;
}

const char *shortening_cut_middle(const char *text, int64_t max_bytes, struct arena *arena)
{
    size_t length = strlen(text);
    if ((int64_t)length <= max_bytes + CUT_NOTE_BYTES_MAX)
        return text;
    size_t head = text_fit(text, (size_t)(max_bytes - max_bytes / 3));
    size_t tail = (size_t)(g_utf8_find_next_char(text + length - max_bytes / 3 - 1, NULL) - text);
    return arena_printf(arena, "%.*s\n[... %zu bytes were cut here to fit the context ...]\n%s",
                        (int)head, text, tail - head, text + tail);
}
