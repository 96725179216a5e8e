/* scratch.h - a made-up machine for each test: a home, a state directory, and the workspace, which
 * is the working directory. This process is a subreaper, and a test that leaves a child or a
 * descriptor behind fails. */
#ifndef TESTS_UNIT_TOOLS_SCRATCH_H
#define TESTS_UNIT_TOOLS_SCRATCH_H
#include "actors/tools/builtin/builtin.h"
#include "tests/unit/unit.h"

#define SECRET "made-up-secret-value"
#define PATIENCE_MS 60000
#define TEXTS_OF(...)                                                                              \
    ((struct texts){(const char *[]){__VA_ARGS__}, G_N_ELEMENTS(((const char *[]){__VA_ARGS__}))})
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

#define assert_lacks(text, part)                                                                   \
    do {                                                                                           \
        const char *whole = (text);                                                                \
        if (strstr(whole, (part)))                                                                 \
            fail_msg("\"%s\" has \"%s\"", whole, (part));                                          \
    } while (0)

extern struct arena *arena;
extern struct tool_context tool_context;
extern struct sandbox sandbox;

int scratch_setup(void **state);
int scratch_teardown(void **state);

/* False, and says why, where bubblewrap cannot run. */
bool sandbox_works(void);

/* An absolute path, from one such as "home/bin" or "work/run.sh". */
const char *at(const char *path);

/* Runs a script as the user, in the workspace. It must succeed. Returns its output. */
const char *host(const char *script);

/* Calls a tool with JSON in which ' stands for ". Each checks how it ends. */
struct tool_result call(const char *tool, const char *arguments);
const char *succeeds(const char *tool, const char *arguments);
const char *fails(const char *tool, const char *arguments);

/* The shell tool. A refused command is one that started, and failed. */
const char *allowed(const char *command);
const char *refused(const char *command);

/* Says no from its nth call on. */
const struct wait_hook *wait_hook_until(int calls);
#endif
