/* step_files.c - the attachments in what an agent of the user's own is sent. */
#include "actors/sdk/c/step.h"

#include "actors/runtime/lease_blobs.h"
#include "actors/sdk/c/failure.h"

static int download_all(struct troupe_step *step, GArray *files, struct error *err)
{
    struct lease *lease = step->turn->lease;
    struct entry_list entries = lease_transcript(lease);
    EACH (entry, entries) {
        EACH (attachment, entry->attachments) {
            struct bytes content;
            if (lease_download(lease, attachment->blob, &content, step->arena, err) < 0)
                return -1;
            struct troupe_file file = {attachment->name, media_type_names[attachment->media_type],
                                       content.data, content.size, (size_t)(entry - entries.items)};
            g_array_append_val(files, file);
        }
    }
    return 0;
}

const struct troupe_file *troupe_step_files(struct troupe_step *step, size_t *count,
                                            struct troupe_error *err)
{
    /* With a terminator, so that an empty list is not NULL. */
    g_autoptr(GArray) files = g_array_new(TRUE, FALSE, sizeof(struct troupe_file));
    struct error cause;
    heartbeat_thread_take_back(step->turn->heartbeat_thread);
    int status = download_all(step, files, &cause);
    heartbeat_thread_hand_over(step->turn->heartbeat_thread);
    if (status == 0)
        return arena_adopt(step->arena, g_array_steal(files, count));
    failure_set(err, TROUPE_ERROR_HALTED, "%s", cause.text);
    return NULL;
}
