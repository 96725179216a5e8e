#include "actors/web/drafts.h"

#include <inttypes.h>

#include "common/base/each.h"
#include "common/base/id.h"
#include "common/base/limits.h"

/* Past either limit, a reader that joins late misses some text until the call ends. */
#define DRAFTS_MAX 1024
#define DRAFT_BYTES_MAX (64 * KIB)

struct draft {
    struct id run;
    int64_t call;
    char *agent;
    GString *text;
};

struct drafts {
    GHashTable *by_call; /* "RUN/CALL" */
};

static void draft_destroy(void *data)
{
    struct draft *draft = data;
    g_free(draft->agent);
    g_string_free(draft->text, TRUE);
    g_free(draft);
}

struct drafts *drafts_create(void)
{
    struct drafts drafts = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, draft_destroy)};
    return g_memdup2(&drafts, sizeof drafts);
}

void drafts_destroy(struct drafts *drafts)
{
    if (!drafts)
        return;
    g_hash_table_unref(drafts->by_call);
    g_free(drafts);
}

static char *key_of(const char *run, int64_t call)
{
    return g_strdup_printf("%s/%" PRId64, run, call);
}

void drafts_add(struct drafts *drafts, const struct msg *delta)
{
    g_autofree char *key = key_of(delta->run, delta->delta.call);
    struct draft *draft = g_hash_table_lookup(drafts->by_call, key);
    if (draft && delta->delta.offset == (int64_t)draft->text->len &&
        draft->text->len + strlen(delta->delta.text) <= DRAFT_BYTES_MAX)
        g_string_append(draft->text, delta->delta.text);
}

static gboolean is_of_run(UNUSED void *key, void *draft, void *run)
{
    return g_str_equal(((const struct draft *)draft)->run.text, run);
}

void drafts_note(struct drafts *drafts, const struct record *record)
{
    if (record->type == RECORD_CALL_RESERVED && g_hash_table_size(drafts->by_call) < DRAFTS_MAX) {
        struct draft draft = {
            .call = record->run_seq, .agent = g_strdup(record->agent), .text = g_string_new(NULL)};
        g_strlcpy(draft.run.text, record->run, sizeof draft.run.text);
        g_hash_table_insert(drafts->by_call, key_of(record->run, draft.call),
                            g_memdup2(&draft, sizeof draft));
    } else if (record->type == RECORD_MODEL_CALL) {
        g_autofree char *key = key_of(record->run, record->model_call.call);
        g_hash_table_remove(drafts->by_call, key);
    } else if (record->type == RECORD_RUN_PAUSED || record->type == RECORD_RUN_FINISHED) {
        g_hash_table_foreach_remove(drafts->by_call, is_of_run, (char *)record->run);
    }
}

void drafts_replay(const struct drafts *drafts, const char *run, delta_handler *handler,
                   void *context)
{
    EACH_VALUE (const struct draft, draft, drafts->by_call)
        if (draft->text->len && g_str_equal(draft->run.text, run))
            handler(context,
                    &(struct msg){.type = MSG_DELTA,
                                  .run = run,
                                  .delta = {draft->call, 0, draft->text->str, draft->agent}});
}
