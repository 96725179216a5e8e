#include "actors/cli/set_option.h"

#include <string.h>

#include "common/base/text.h"
#include "common/pipeline/inputs.h"

static int add_setting(const char *setting, const struct msg_submit *submit, json_t *values,
                       struct attached *attached, struct arena *arena, struct error *err)
{
    const char *equals = strchr(setting, '=');
    g_autofree char *name = text_from_bytes(setting, strcspn(setting, "="));
    if (!equals)
        return error_set(err, "--set takes NAME=VALUE, as in --set topic=tides");
    const struct input *input = inputs_find(submit->pipeline->inputs, name, err);
    if (!input)
        return -1;
    if (json_object_get(values, name))
        return error_set(err, "the input \"%s\" is set twice", name);
    const char *text =
        input->is_file ? attach_input(attached, name, equals + 1, arena, err) : equals + 1;
    if (!text)
        return error_set(err, "the input \"%s\" takes a file: %s", name, err->text);
    return json_object_set_new(values, name, input_from_text(input, text, err));
}

static int check_none_missing(const struct pipeline *pipeline, const json_t *values,
                              struct error *err)
{
    g_autoptr(GString) advice = g_string_new(NULL);
    size_t count = 0;
    EACH (input, pipeline->inputs)
        if (!input->default_value && !input->is_optional && !json_object_get(values, input->name)) {
            g_string_append_printf(advice, " --set %s=%s", input->name,
                                   input->is_file ? "PATH" : "VALUE");
            count++;
        }
    return count ? error_set(err, "%s required; add%s",
                             count > 1 ? "some inputs are" : "an input is", advice->str)
                 : 0;
}

int set_option_apply(struct texts settings, struct msg_submit *submit, struct attached *attached,
                     struct arena *arena, struct error *err)
{
    g_autoptr(json_t) values = json_object();
    EACH (setting, settings)
        if (add_setting(*setting, submit, values, attached, arena, err) < 0)
            return -1;
    if (settings.count)
        submit->inputs = arena_adopt(arena, json_write(values, JSON_COMPACT));
    return submit->fork ? 0 : check_none_missing(submit->pipeline, values, err);
}
