#include "actors/kinds/command/attachment_folder.h"

#include <stdio.h>

#include "actors/runtime/lease_blobs.h"
#include "common/host/folder.h"

static struct texts with(struct texts list, const char *text, struct arena *arena)
{
    const char **items = arena_new(arena, const char *, list.count + 1);
    for (size_t i = 0; i < list.count; i++)
        items[i] = list.items[i];
    items[list.count] = text;
    return (struct texts){items, list.count + 1};
}

static int create(struct attachment_folder *folder, struct arena *arena, struct error *err)
{
    g_autoptr(GError) problem = NULL;
    if (!(folder->path = arena_adopt(arena, g_dir_make_tmp("troupe-attachments-XXXXXX", &problem))))
        return error_set(err, "%s", problem->message);
    g_setenv(ATTACHMENTS_VARIABLE, folder->path, TRUE);
    struct command *command = &folder->command;
    command->env = with(command->env, ATTACHMENTS_VARIABLE, arena);
    struct sandbox *sandbox = COPY(arena, sandbox, command->sandbox);
    if (sandbox)
        sandbox->read = with(sandbox->read, folder->path, arena);
    command->sandbox = sandbox;
    return 0;
}

/* The number keeps two files of one name apart, and sorts them in their order. */
static int write_file(struct lease *lease, const char *folder, size_t number,
                      const struct attachment *attachment, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GError) problem = NULL;
    struct bytes content;
    if (lease_download(lease, attachment->blob, &content, arena, err) < 0)
        return -1;
    const char *path = arena_printf(arena, "%s/%03zu-%s", folder, number, attachment->name);
    if (!g_file_set_contents_full(path, content.data, (gssize)content.size,
                                  G_FILE_SET_CONTENTS_NONE, 0600, &problem))
        return error_set(err, "%s", problem->message);
    return 0;
}

int attachment_folder_fill(struct attachment_folder *folder, struct lease *lease, struct error *err)
{
    size_t count = 0;
    *folder = (struct attachment_folder){.command = *lease->agent->command};
    struct entry_list entries = lease_transcript(lease);
    EACH (entry, entries)
        EACH (attachment, entry->attachments)
            if ((!folder->path && create(folder, lease->arena, err) < 0) ||
                write_file(lease, folder->path, ++count, attachment, err) < 0)
                return -1;
    return 0;
}

void attachment_folder_clear(struct attachment_folder *folder)
{
    if (!folder->path)
        return;
    g_unsetenv(ATTACHMENTS_VARIABLE);
    folder_remove(folder->path);
}
