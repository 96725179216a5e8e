/* A file that is offered as an attachment. It is refused in one line, or it gives an attachment
 * that the broker accepts. */
#include "common/media/media.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(struct bytes input, struct arena *arena)
{
    struct media_file file;
    struct error err;
    if (media_inspect("folder/name", input, &file, arena, &err) < 0) {
        REQUIRE(is_safe_line(err.text) && g_str_has_prefix(err.text, "folder/name"));
        return;
    }
    REQUIRE(file.attachment.media_type == media_type_of(input));
    REQUIRE((size_t)file.attachment.blob->size == input.size);
    REQUIRE(attachments_check((struct attachment_list){&file.attachment, 1}, NULL, &err) == 0);
    require_round_trip(attachment_shape(), &file.attachment, arena);
}
