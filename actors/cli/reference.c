#include "actors/cli/reference.h"

#include "actors/cli/print.h"

/* Frees the text. */
static bool save(const char *directory, const char *name, char *text, GError **error)
{
    g_autofree char *owned = text;
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0777); /* if this fails, so does the write */
    return g_file_set_contents_full(path, owned, -1, G_FILE_SET_CONTENTS_NONE, 0666, error);
}

int reference_write(struct cli_commands commands, const char *directory)
{
    g_autoptr(GError) error = NULL;
    bool is_saved = save(directory, "man1/troupe.1", manual_overview(commands), &error) &&
                    save(directory, "table.bash", completion_for_bash(commands), &error) &&
                    save(directory, "_troupe", completion_for_zsh(commands), &error);
    EACH (command, commands) {
        g_autofree char *name = g_strdup_printf("man1/troupe-%s.1", command->name);
        is_saved = is_saved && save(directory, name, manual_page(command), &error);
    }
    return is_saved ? EXIT_DONE : complain(EXIT_FAILED, "%s", error->message);
}
