#include "common/pipeline/diff_text.h"

#include <string.h>

#include "common/base/text.h"

char *diff_text_for(const char *name, struct bytes start, size_t size)
{
    if (!size)
        return g_strdup_printf("The isolated work \"%s\" ends here. It changed no file.\n", name);
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "The isolated work \"%s\" ends here. It made these changes in its private copy "
                    "of the workspace:\n\n",
                    name);
    g_autofree char *patch = text_from_bytes(start.data, start.size);
    const char *line = patch;
    bool is_binary = false;
    for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
        is_binary &= !g_str_has_prefix(line, "diff --git ");
        if (is_binary)
            continue;
        if (text->len + (size_t)(end - line) >= DIFF_TEXT_BYTES_MAX)
            break;
        g_string_append_len(text, line, end + 1 - line);
        is_binary = g_str_has_prefix(line, "GIT binary patch\n");
    }
    if (*line || start.size < size)
        g_string_append_printf(text, "[The rest is left out. The whole patch has %zu bytes.]\n",
                               size);
    return g_string_free(text, FALSE);
}
