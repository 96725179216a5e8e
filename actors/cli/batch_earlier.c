#include "actors/cli/batch_earlier.h"

#include "actors/batch/stop_rule.h"
#include "actors/cli/batch_name.h"
#include "actors/table/scratch.h"
#include "common/pipeline/pipeline.h"

static void keep(struct earlier_rows *earlier, const struct keyed_run *found, bool will_redo)
{
    bool has_ended = found->status == RUN_DONE || found->status == RUN_CANCELLED;
    struct earlier_row row = {.is_settled = has_ended && !(found->stale && will_redo),
                              .is_own_fault = found->status == RUN_FAILED &&
                                              !cause_is_circumstance(found->cause)};
    g_strlcpy(row.run.text, found->run ? found->run : "", sizeof row.run.text);
    fwrite(&row, sizeof row, 1, earlier->file);
    earlier->stale += found->stale;
}

static int find_page(struct earlier_rows *earlier, struct client *client,
                     const struct msg_submit *submit, const char *scope, struct batch_rows *rows,
                     size_t count, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    const char **keys = arena_new(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const char *row_key = batch_rows_next_key(rows, err);
        if (!row_key)
            return -1;
        keys[i] = arena_adopt(arena, batch_row_key(scope, row_key));
    }
    struct msg answer;
    if (client_ask(client,
                   (struct msg){.type = MSG_FIND, .find = {submit->pipeline, {keys, count}}},
                   &answer, arena, err) < 0)
        return -1;
    EACH (found, answer.found.runs)
        keep(earlier, found, submit->redo);
    return 0;
}

int earlier_rows_find(struct earlier_rows *earlier, struct client *client,
                      const struct msg_submit *submit, const char *scope, struct batch_rows *rows,
                      size_t count, struct error *err)
{
    if (!(earlier->file = scratch_open(NULL, err)))
        return -1;
    batch_rows_rewind(rows);
    for (size_t asked = 0; asked < count; asked += FIND_KEYS_MAX)
        if (find_page(earlier, client, submit, scope, rows, MIN(count - asked, FIND_KEYS_MAX),
                      err) < 0)
            return -1;
    if (scratch_check(earlier->file, err) < 0)
        return -1;
    rewind(earlier->file);
    return 0;
}

struct earlier_row earlier_rows_next(struct earlier_rows *earlier)
{
    struct earlier_row row;
    bool is_read = earlier->file && fread(&row, sizeof row, 1, earlier->file) == 1;
    return is_read ? row : (struct earlier_row){0};
}

void earlier_rows_clear(struct earlier_rows *earlier)
{
    g_clear_pointer(&earlier->file, scratch_close);
}
