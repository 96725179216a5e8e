#include "actors/web/adapters/openai_request.h"

#include <string.h>

#define BASE64_MARK ";base64,"

/* Clients send null for what they leave unset. */
static json_t *member(const json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

static const char *member_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* Any other URL is refused, so that a caller cannot make this host fetch it or read it. */
static int attach_data_url(json_t *attach, const char *name, const char *url, struct error *err)
{
    const char *mark = url && g_str_has_prefix(url, "data:") ? strstr(url, BASE64_MARK) : NULL;
    if (!mark || strchr(url, ',') < mark)
        return error_set(err, "give each image or file as a data: URL, in base64");
    json_array_append_new(attach,
                          json_pack("{ss ss}", "name", name, "data", mark + strlen(BASE64_MARK)));
    return 0;
}

static int read_part(const json_t *part, GString *text, json_t *attach, struct error *err)
{
    const char *type = member_text(part, "type");
    const json_t *value = type ? member(part, type) : NULL;
    if (g_strcmp0(type, "image_url") == 0) {
        g_autofree char *name = g_strdup_printf("image-%zu", json_array_size(attach) + 1);
        return attach_data_url(attach, name, member_text(value, "url"), err);
    }
    if (g_strcmp0(type, "file") == 0) {
        const char *name = member_text(value, "filename");
        return attach_data_url(attach, name ? name : "file", member_text(value, "file_data"), err);
    }
    if (g_strcmp0(type, "text") != 0 || !json_is_string(value))
        return error_set(err, "each part of a message has the type text, image_url or file");
    g_string_append(g_string_append(text, text->len ? "\n" : ""), json_string_value(value));
    return 0;
}

static int read_content(const json_t *content, GString *text, json_t *attach, struct error *err)
{
    if (json_is_string(content))
        g_string_append(text, json_string_value(content));
    else if (!json_is_array(content))
        return error_set(err, "a message's `content` is a string or a list of parts");
    for (size_t i = 0; i < json_array_size(content); i++)
        if (read_part(json_array_get(content, i), text, attach, err) < 0)
            return -1;
    return 0;
}

/* One message is the task as it stands. Several are written out with their roles. */
static int read_messages(const json_t *messages, json_t *attach, struct openai_request *request,
                         struct arena *arena, struct error *err)
{
    static const char *const roles[] = {"system", "developer", "user", "assistant", NULL};
    size_t count = json_array_size(messages);
    if (!count)
        return error_set(err, "`messages` must be a list with at least one message");
    g_autoptr(GString) task =
        g_string_new(count > 1 ? "Reply to the last message of this chat." : NULL);
    for (size_t i = 0; i < count; i++) {
        const json_t *message = json_array_get(messages, i);
        const char *role = member_text(message, "role");
        g_autoptr(GString) text = g_string_new(NULL);
        if (!role || !g_strv_contains(roles, role))
            return error_set(err, "a message's `role` is system, developer, user or assistant");
        if (read_content(member(message, "content"), text, attach, err) < 0)
            return -1;
        if (count > 1)
            g_string_append_printf(task, "\n\n<message role=\"%s\">\n%s\n</message>", role,
                                   text->str);
        else
            g_string_append(task, text->str);
    }
    request->task = task->len ? arena_text(arena, task->str) : NULL;
    return 0;
}

static bool is_empty_list(const json_t *value)
{
    return !value || (json_is_array(value) && !json_array_size(value));
}

/* Ignoring one of these would give the client a reply of another kind than it asked for. */
static int refuse_unsupported(const json_t *body, struct error *err)
{
    const json_t *choices = member(body, "n");
    const json_t *format = member(body, "response_format");
    if (!is_empty_list(member(body, "tools")) || !is_empty_list(member(body, "functions")))
        return error_set(err, "a pipeline has its own tools, and cannot call the client's; leave "
                              "`tools` out");
    if (choices && json_number_value(choices) != 1)
        return error_set(err, "a run has one result, so `n` can only be 1");
    if (format && g_strcmp0(member_text(format, "type"), "text") != 0)
        return error_set(err, "the pipeline's output_schema decides the form of its reply; leave "
                              "`response_format` out");
    return 0;
}

int openai_request_read(json_t *body, json_t *attach, struct openai_request *request,
                        struct arena *arena, struct error *err)
{
    const json_t *stream = member(body, "stream");
    *request = (struct openai_request){
        .model = member_text(body, "model"),
        .inputs = member(body, "inputs"),
        .metadata = member(body, "metadata"),
        .is_streamed = json_is_true(stream),
        .wants_usage = json_is_true(member(member(body, "stream_options"), "include_usage"))};
    if (!request->model)
        return error_set(err, "`model` must be the name of a published pipeline");
    if (stream && !json_is_boolean(stream))
        return error_set(err, "`stream` must be true or false");
    if (request->metadata && !json_is_object(request->metadata))
        return error_set(err, "`metadata` must be an object");
    if (refuse_unsupported(body, err) < 0)
        return -1;
    return read_messages(member(body, "messages"), attach, request, arena, err);
}
