#include "common/pipeline/attachments.h"

#include <inttypes.h>
#include <string.h>

#include "common/pipeline/composition.h"
#include "common/pipeline/pipeline.h"

/* Anthropic's limit is 10 MB once it is base64. */
#define ANTHROPIC_IMAGE_BYTES_MAX (10 * MIB / 4 * 3)
#define ANTHROPIC_SIDE_PIXELS_MAX 8000
/* Stands for a window that the catalogue does not know. No model that takes PDFs has a larger. */
#define WINDOW_TOKENS_ASSUMED 2097152
/* A server that does not shrink an image bills one token for each square of this side, or fewer. */
#define PATCH_PIXELS 16

static int check_size(const struct attachment *attachment, const char *name, size_t bytes_max,
                      int64_t side_max, const char *whose, struct error *err)
{
    if ((size_t)attachment->blob->size > bytes_max)
        return error_set(err, "%s is larger than %s limit of %g MiB for %s", name, whose,
                         (double)bytes_max / MIB,
                         attachment->media_type == MEDIA_PDF ? "a PDF" : "an image");
    if (MAX(attachment->width, attachment->height) > side_max)
        return error_set(
            err, "%s has %" PRId64 "x%" PRId64 " pixels, and %s limit is %" PRId64 " on a side",
            name, attachment->width, attachment->height, whose, side_max);
    return 0;
}

int attachment_check_size(const struct attachment *attachment, const char *name, struct error *err)
{
    size_t bytes_max = attachment->media_type == MEDIA_PDF ? PDF_BYTES_MAX : IMAGE_BYTES_MAX;
    return check_size(attachment, name, bytes_max, IMAGE_SIDE_PIXELS_MAX, "the", err);
}

static int check_model(const struct attachment *attachment, const struct model *model,
                       struct error *err)
{
    bool is_pdf = attachment->media_type == MEDIA_PDF;
    if ((is_pdf ? model->takes_pdfs : model->takes_images) == TRAIT_NO)
        return error_set(err, "%s/%s takes no %s, so it cannot read %s", model->provider->name,
                         model->name, is_pdf ? "PDFs" : "images", attachment->name);
    if (is_pdf || model->provider->api != API_ANTHROPIC)
        return 0;
    return check_size(attachment, attachment->name, ANTHROPIC_IMAGE_BYTES_MAX,
                      ANTHROPIC_SIDE_PIXELS_MAX, "the Anthropic API's", err);
}

int attachments_check(struct attachment_list attachments, const struct model *model,
                      struct error *err)
{
    size_t count = 0, bytes = 0;
    EACH (attachment, attachments) {
        const char *name = attachment->name;
        if (!*name || strlen(name) > ATTACHMENT_NAME_BYTES_MAX || strchr(name, '/'))
            return error_set(err, "an attachment's name has 1 to %d bytes, and no slash",
                             ATTACHMENT_NAME_BYTES_MAX);
        if (attachment->media_type != MEDIA_PDF && (!attachment->width || !attachment->height))
            return error_set(err, "the image %s has no width and height", name);
        if (attachment_check_size(attachment, name, err) < 0 ||
            (model && check_model(attachment, model, err) < 0))
            return -1;
        bytes += (size_t)attachment->blob->size;
        if (++count > ATTACHMENTS_MAX || bytes > ATTACHMENTS_BYTES_MAX)
            return error_set(err, "with %s, one message passes the limit of %d files and %zu MiB",
                             name, ATTACHMENTS_MAX, ATTACHMENTS_BYTES_MAX / MIB);
    }
    return 0;
}

int attachments_check_reader(struct attachment_list attachments, const struct agent *agent,
                             struct error *err)
{
    if (attachments.count && agent->claude_code)
        return error_set(err,
                         "%s: troupe cannot attach %s for Claude Code; put the file in the "
                         "workspace, and name it in the task",
                         agent->name, attachments.items->name);
    if (attachments_check(attachments, agent->model, err) < 0)
        return error_set(err, "%s: %s; `troupe models` shows what each model takes", agent->name,
                         err->text);
    return 0;
}

int attachments_check_readers(struct attachment_list attachments, const struct pipeline *pipeline,
                              struct error *err)
{
    if (!attachments.count || attachments_check(attachments, NULL, err) < 0)
        return attachments.count ? -1 : 0;
    g_autoptr(GHashTable) readers = g_hash_table_new(g_str_hash, g_str_equal);
    composition_reach_steps(pipeline, pipeline->flow, REACH_RECEIVERS, readers);
    EACH (agent, pipeline->agents)
        if (!agent->prompt && g_hash_table_contains(readers, agent->name) &&
            attachments_check_reader(attachments, agent, err) < 0)
            return -1;
    return 0;
}

/* True if the name has the family's name and then at least that version, as in openai/gpt-5.4. */
static bool is_at_least(const char *name, const char *family, int64_t major, int64_t minor)
{
    const char *found = strcasestr(name, family);
    char *end = NULL;
    int64_t its_major = found ? g_ascii_strtoll(found + strlen(family), &end, 10) : 0;
    int64_t its_minor = end && *end == '.' ? g_ascii_strtoll(end + 1, NULL, 10) : 0;
    return its_major > major || (its_major == major && its_minor >= minor);
}

/* The first three shrink an image until it costs no more than their figure; OpenAI does so because
 * the encoders ask for `detail: high`. The last figure is that of gpt-4o-mini, the dearest known.
 */
static int64_t image_tokens(const struct attachment *image, const struct model *model)
{
    if (strcasestr(model->name, "claude"))
        return 4800;
    if (is_at_least(model->name, "gpt-", 5, 4))
        return 3001;
    if (is_at_least(model->name, "gemini-", 3, 0))
        return 2240;
    int64_t patches = (image->width / PATCH_PIXELS + 2) * (image->height / PATCH_PIXELS + 1);
    return MAX(patches, 48600);
}

/* A PDF's text is compressed and can be repeated by reference, so neither its size nor its pages
 * bound it. A provider refuses, and does not bill, what is over the window. */
int64_t attachment_add_tokens(const struct attachment *attachment, const struct model *model,
                              int64_t other_tokens)
{
    int64_t window = model->context_window ? model->context_window : WINDOW_TOKENS_ASSUMED;
    if (attachment->media_type == MEDIA_PDF)
        return MAX(other_tokens, window);
    return MAX(other_tokens, MIN(other_tokens + image_tokens(attachment, model), window));
}

const char *attachment_describe(const struct attachment *attachment, struct arena *arena)
{
    g_autofree char *size = g_format_size((guint64)attachment->blob->size);
    const char *sides = attachment->width ? arena_printf(arena, "%" PRId64 "x%" PRId64 ", ",
                                                         attachment->width, attachment->height)
                                          : "";
    return arena_printf(arena, "%s (%s, %s%s)", attachment->name,
                        media_type_names[attachment->media_type], sides, size);
}
