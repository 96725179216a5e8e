/* Messages survive the round trip, and bytes that are not one are refused without harm. */
#include "tests/unit/unit.h"

#include "common/protocol/message.h"
#include "common/protocol/shape_json.h"

#define MUTATIONS 20000

static GString *packed_report(void)
{
    static const struct tool_call calls[] = {{"c1", "read_file", "{\"path\":\"é\"}"}};
    static const struct reply reply = {"日本語", STOP_TOOL_CALLS, {calls, 1}};
    static const struct usage usage = {.input_tokens = 70000, .reported_nanousd = {true, 0}};
    static const struct settlement settle = {.call = 4, .reply = &reply, .usage = &usage};
    GString *packed = g_string_new(NULL);
    msg_pack(packed, &(struct msg){.type = MSG_REPORT,
                                   .id = 7,
                                   .run = "r",
                                   .report = {.settle = &settle, .release = true}});
    return packed;
}

static void a_message_reads_back_as_it_was_written(UNUSED void **state)
{
    g_autoptr(GString) packed = packed_report();
    g_autoptr(Arena) arena = arena_create();
    struct msg msg;
    struct error err;
    assert_int_equal(msg_unpack((struct bytes){packed->str, packed->len}, &msg, arena, &err), 0);
    struct part parts[MSG_PART_COUNT];
    msg_parts(&msg, parts);
    g_autoptr(json_t) json = parts_to_json(parts, MSG_PART_COUNT);
    g_autofree char *line = json_to_line(json);
    assert_string_equal(
        line, "{\"v\":1,\"type\":\"report\",\"id\":7,\"run\":\"r\",\"settle\":{\"call\":4,"
              "\"reply\":{\"text\":\"日本語\",\"stop\":\"tool_calls\",\"calls\":[{\"id\":\"c1\","
              "\"name\":\"read_file\",\"arguments\":\"{\\\"path\\\":\\\"é\\\"}\"}]},"
              "\"usage\":{\"input_tokens\":70000,\"output_tokens\":0,\"reported_nanousd\":0}},"
              "\"release\":true}\n");
}

static void a_copy_shares_nothing_with_its_source(UNUSED void **state)
{
    g_autoptr(GString) packed = packed_report();
    struct arena *first = arena_create();
    g_autoptr(Arena) second = arena_create();
    struct msg msg;
    struct error err;
    assert_int_equal(msg_unpack((struct bytes){packed->str, packed->len}, &msg, first, &err), 0);
    const struct settlement *copy = COPY(second, settlement, msg.report.settle);
    assert_ptr_not_equal(copy->reply->calls.items[0].name,
                         msg.report.settle->reply->calls.items[0].name);
    arena_destroy(first);
    assert_string_equal(copy->reply->calls.items[0].name, "read_file");
}

#define RAW(literal)                                                                               \
    {                                                                                              \
        (literal), sizeof(literal) - 1                                                             \
    }
#define V1 "\xa1v\x01"
#define TYPE "\xa4type"

static void bad_bytes_are_refused_with_their_cause(UNUSED void **state)
{
    static const struct {
        struct bytes bytes;
        const char *error;
    } cases[] = {
        {RAW(""), "not one whole"},
        {RAW("\xdd\x7f\xff\xff\xff"), "not one whole"}, /* claims two billion items */
        {RAW("\xdb\xff\xff\xff\xff"), "not one whole"},
        {RAW("\x80\x00"), "not one whole"},
        {RAW("\xd4\x01\x00"), "not one whole"},
        {RAW("\x90"), "must be a map"},
        {RAW("\x80"), "v: is missing"},
        {RAW("\x81\xa1v\x02"), "protocol version 2"},
        {RAW("\x82" V1 TYPE "\xa2no"), "type: is not a known value"},
        {RAW("\x82" V1 TYPE "\xa5hello"), "pid: is missing"},
        {RAW("\x83" V1 TYPE "\xa5hello\xa3pid\xff"), "pid: must be a whole number"},
        {RAW("\x83" V1 TYPE "\xa4stop\xa3run\xa1\xff"), "run: must be UTF-8"},
        {RAW("\x83" V1 TYPE "\xa4stop\xa3run\xa1\x00"), "run: must be UTF-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Arena) arena = arena_create();
        struct msg msg;
        struct error err;
        assert_int_equal(msg_unpack(cases[i].bytes, &msg, arena, &err), -1);
        assert_contains(err.text, cases[i].error);
    }
}

static void unknown_fields_are_ignored(UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg msg;
    struct error err;
    struct bytes bytes = RAW("\x83" V1 "\xa3new\x92\xcb\0\0\0\0\0\0\0\0\xc4\x01x" TYPE "\xa4stop");
    assert_int_equal(msg_unpack(bytes, &msg, arena, &err), 0);
    assert_int_equal(msg.type, MSG_STOP);
}

/* Whatever is accepted must be something that can be sent on. */
static void damaged_messages_are_refused_or_whole(UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int refused = 0;
    for (int i = 0; i < MUTATIONS; i++) {
        g_autoptr(GString) packed = packed_report();
        g_autoptr(Arena) arena = arena_create();
        packed->str[g_rand_int_range(random, 0, (int)packed->len)] = (char)g_rand_int(random);
        struct msg msg;
        struct error err;
        if (msg_unpack((struct bytes){packed->str, packed->len}, &msg, arena, &err) < 0) {
            refused++;
            continue;
        }
        g_string_truncate(packed, 0);
        msg_pack(packed, &msg);
        assert_int_equal(msg_unpack((struct bytes){packed->str, packed->len}, &msg, arena, &err),
                         0);
    }
    assert_in_range(refused, 1, MUTATIONS - 1);
}

static void a_number_past_the_limit_is_capped_so_that_it_can_be_read(UNUSED void **state)
{
    struct usage usage = {.input_tokens = SHAPE_INT_MAX + 1,
                          .reported_nanousd = known_int(INT64_MAX)};
    g_autoptr(GString) packed = g_string_new(NULL);
    g_autoptr(Arena) arena = arena_create();
    struct error err;
    shape_pack(packed, &(struct part){usage_shape(), &usage}, 1);
    assert_int_equal(shape_unpack(bytes_of(packed), usage_shape(), &usage, arena, &err), 0);
    assert_int_equal(usage.input_tokens, SHAPE_INT_MAX);
    assert_int_equal(usage.reported_nanousd.value, SHAPE_INT_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_reads_back_as_it_was_written),
        cmocka_unit_test(a_copy_shares_nothing_with_its_source),
        cmocka_unit_test(bad_bytes_are_refused_with_their_cause),
        cmocka_unit_test(a_number_past_the_limit_is_capped_so_that_it_can_be_read),
        cmocka_unit_test(unknown_fields_are_ignored),
        cmocka_unit_test(damaged_messages_are_refused_or_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
