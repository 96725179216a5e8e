#include "actors/model/media_parts.h"

/* Holds rely on this: with `auto`, OpenAI's later models do not shrink an image at all. */
#define DETAIL "high"

static json_t *text_part(enum api api, const char *text)
{
    return json_pack("{ss ss}", "type", api == API_OPENAI_RESPONSES ? "input_text" : "text", "text",
                     text);
}

static json_t *media_part(enum api api, const struct attachment *attachment, const char *base64)
{
    const char *type = media_type_names[attachment->media_type];
    bool is_pdf = attachment->media_type == MEDIA_PDF;
    if (api == API_ANTHROPIC)
        return json_pack("{ss s{ss ss ss}}", "type", is_pdf ? "document" : "image", "source",
                         "type", "base64", "media_type", type, "data", base64);
    g_autofree char *url = g_strconcat("data:", type, ";base64,", base64, NULL);
    if (api == API_OPENAI_RESPONSES && is_pdf)
        return json_pack("{ss ss ss}", "type", "input_file", "filename", attachment->name,
                         "file_data", url);
    if (api == API_OPENAI_RESPONSES)
        return json_pack("{ss ss ss}", "type", "input_image", "image_url", url, "detail", DETAIL);
    if (is_pdf)
        return json_pack("{ss s{ss ss}}", "type", "file", "file", "filename", attachment->name,
                         "file_data", url);
    return json_pack("{ss s{ss ss}}", "type", "image_url", "image_url", "url", url, "detail",
                     DETAIL);
}

json_t *media_parts(const struct request *request, const struct request_message *message)
{
    enum api api = request->model->provider->api;
    json_t *parts = json_array();
    EACH (attachment, message->attachments) {
        const char *base64 = g_hash_table_lookup(request->blobs, attachment->blob->hash);
        g_assert(base64);
        g_autofree char *label = g_strdup_printf("[%s]", attachment->name);
        json_array_append_new(parts, text_part(api, label));
        json_array_append_new(parts, media_part(api, attachment, base64));
    }
    json_array_append_new(parts, text_part(api, message->text));
    return parts;
}

json_t *media_parts_or_text(const struct request *request, const struct request_message *message)
{
    return message->attachments.count ? media_parts(request, message) : json_string(message->text);
}
