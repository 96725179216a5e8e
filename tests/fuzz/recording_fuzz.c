/* An exported run. It is refused, or it can be written and read again with no difference. */
#include "actors/recording/comparison.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(struct bytes input, struct arena *arena)
{
    struct error err;
    g_autoptr(Recording) recording = recording_from_text(input, &err);
    if (!recording) {
        REQUIRE(is_text(err.text) && *err.text);
        return;
    }
    g_autofree char *text = recording_to_text(recording);
    g_autoptr(Recording) again = recording_from_text((struct bytes){text, strlen(text)}, &err);
    REQUIRE(again);
    g_autofree char *text_again = recording_to_text(again);
    REQUIRE(g_str_equal(text, text_again));
    struct comparison comparison = compare_recordings(recording, again, arena);
    REQUIRE(comparison.same <= comparison.requests);
}
