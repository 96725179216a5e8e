/* What a model wrote: JSON that is found in it is a part of it, and arguments that have been read
 * by their schema are still JSON, and valid ones are left alone. The input is the text; or a
 * schema, a line break and arguments. */
#include "actors/kinds/agent/coercion.h"
#include "actors/kinds/agent/model_text.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/schema/schema.h"
#include "tests/fuzz/fuzz.h"

static void check_text(const char *text, struct arena *arena)
{
    struct error err;
    const char *bare;
    json_auto_t *value = parse_model_json(text, &bare, arena, &err);
    REQUIRE(is_text(bare) && strstr(text, bare));
    json_auto_t *again = json_read(bare, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    REQUIRE(!value == !again);

    const struct tool_offer tool = {"f"};
    const char *called = find_written_call(text, (struct tool_offer_list){&tool, 1});
    REQUIRE(!called || called == tool.name);
}

static void check_arguments(const char *arguments, const char *schema_text, struct arena *arena)
{
    const char *meant = coerce_arguments(arguments, schema_text, arena);
    if (meant == arguments)
        return;
    json_auto_t *value = json_read(meant, JSON_REJECT_DUPLICATES, NULL);
    REQUIRE(json_is_object(value));

    struct error err;
    json_auto_t *written = json_read(arguments, 0, NULL);
    json_auto_t *document = json_read(schema_text, 0, NULL);
    g_autoptr(Schema) schema = schema_compile(document, &err);
    REQUIRE(!schema || !written || schema_validate(schema, written, &err) < 0);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    char *text = arena_adopt(arena, text_from_bytes(input.data, input.size));
    check_text(text, arena);
    char *line_end = strchr(text, '\n');
    if (line_end) {
        *line_end = '\0';
        check_arguments(line_end + 1, text, arena);
    }
}
