/* upload.c - `troupe upload`, which checks and stores files for a client of the protocol. */
#include "actors/cli/commands.h"

#include "actors/cli/print.h"
#include "actors/client/attach.h"
#include "common/protocol/shape_json.h"

int cli_upload(const struct options *options, struct arena *arena)
{
    struct error err;
    struct attached attached = {0};
    if (attach_paths(&attached, options->operands, arena, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    g_autoptr(Client) client = client_open(0, &err);
    if (!client || attached_upload(&attached, client, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    json_t *references = json_array();
    EACH (file, attached.files)
        json_array_append_new(references, shape_to_json(attachment_shape(), &file->attachment));
    g_autoptr(json_t) answer =
        json_pack("{ss? so}", "text", attached_after(&attached, NULL, arena, &err), "attachments",
                  references);
    g_autofree char *line = json_to_line(answer);
    print(stdout, PLAIN, "%s", line);
    return EXIT_DONE;
}
