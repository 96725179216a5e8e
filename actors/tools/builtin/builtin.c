#include "actors/tools/builtin/implementations.h"

#include <string.h>

#include "actors/runtime/child/capture.h"

#define COUNT_MAX 1e15

#define OBJECT(properties, required)                                                               \
    "{\"type\":\"object\",\"properties\":{" properties "},\"required\":[" required "],"            \
    "\"additionalProperties\":false}"
#define FIELD(name, type, description)                                                             \
    "\"" name "\":{\"type\":" type ",\"description\":\"" description "\"}"
#define STRING(name, description) FIELD(name, "\"string\"", description)
#define BOOLEAN(name, description) FIELD(name, "\"boolean\"", description)
#define COUNT(name, description) FIELD(name, "\"integer\",\"minimum\":0", description)
#define JOB_ID STRING("job_id", "As run_background gave it")
#define FILE_PATH STRING("path", "The file, relative to the workspace")

/* clang-format off */
static const struct builtin builtins[] = {
    {"read_file", "Read a text file. Each line comes after its number and a tab, which are not in "
                  "the file. A long file comes in parts, and the last line gives the total.",
     OBJECT(FILE_PATH ","
            COUNT("offset", "The first line to read, counting from 1") ","
            COUNT("limit", "How many lines to read"),
            "\"path\""),
     run_read_file},
    {"list_files", "List files and folders, the nearest first, or find them by name with a glob. "
                   "Folders end in /. What git ignores, node_modules and virtualenvs are listed "
                   "only when given as the path.",
     OBJECT(STRING("path", "The folder. Default: the workspace") ","
            STRING("glob", "Only names like this, such as *.py") ","
            COUNT("depth", "How many levels to list. Default: as many as fit"),
            ""),
     run_list_files},
    {"search_files", "Find the lines that match a regular expression, as path:line:text. What git "
                     "ignores, node_modules and virtualenvs are searched only when given as the "
                     "path.",
     OBJECT(STRING("pattern", "A Perl-style regular expression") ","
            STRING("path", "The file or folder. Default: the workspace") ","
            STRING("glob", "Only files named like this, such as *.py") ","
            BOOLEAN("ignore_case", "Default: false") ","
            COUNT("context", "Lines to show before and after each match, up to "
                             G_STRINGIFY(CONTEXT_LINES_MAX) ". Default: 0"),
            "\"pattern\""),
     run_search_files},
    {"write_file", "Create a file, or replace all of it. Makes missing folders.",
     OBJECT(FILE_PATH ","
            STRING("content", "The whole text of the file"),
            "\"path\",\"content\""),
     run_write_file},
    {"edit_file", "Replace one exact piece of text in a file. The result shows the changed lines, "
                  "so there is no need to read the file again.",
     OBJECT(FILE_PATH ","
            STRING("old_text", "The text to replace, exactly as in the file, with its indentation "
                               "and without line numbers. It must occur once") ","
            STRING("new_text", "The text to put in its place") ","
            BOOLEAN("replace_all", "Replace every occurrence. Default: false"),
            "\"path\",\"old_text\",\"new_text\""),
     run_edit_file},
    {"shell", "Run a bash command in the workspace, and get its output and errors together. Each "
              "call is a new shell with no input: cd and variables do not carry over, and "
              "whatever it starts ends with it. Long output is cut, and saved to a file.",
     OBJECT(STRING("command", "The command") ","
            COUNT("timeout_secs", "Default: " G_STRINGIFY(SHELL_TIMEOUT_S_DEFAULT)
                                  ". At most " G_STRINGIFY(SHELL_TIMEOUT_S_MAX)),
            "\"command\""),
     run_shell},
    {"git_commit", "Commit the workspace's changes, new files included, to the current branch. No "
                   "git add is needed. Hooks do not run, and nothing is pushed.",
     OBJECT(STRING("message", "A short subject, then a blank line and why the change was made") ","
            FIELD("paths", "\"array\",\"items\":{\"type\":\"string\"}",
                  "The files or folders to commit. Default: every change, other people's too"),
            "\"message\""),
     run_git_commit},
    {"run_background", "Start a long bash command in the workspace, and get a job_id at once. You "
                       "may end your turn: you are woken with its output when it finishes.",
     OBJECT(STRING("command", "The command") ","
            FIELD("timeout_secs", "\"integer\",\"minimum\":0,\"maximum\":" G_STRINGIFY(JOB_TIMEOUT_S_MAX),
                  "Default: " G_STRINGIFY(JOB_TIMEOUT_S_DEFAULT)),
            "\"command\"")},
    {"check_background", "See whether a background job has finished, and its output so far.",
     OBJECT(JOB_ID, "\"job_id\"")},
    {"cancel_background", "Stop a background job.",
     OBJECT(JOB_ID, "\"job_id\"")},
    {"schedule_wakeup", "Be woken with a prompt after a delay. End your turn to wait for it. There "
                        "is one wakeup: a second call replaces the first.",
     OBJECT(FIELD("delay_secs", "\"integer\",\"minimum\":1,\"maximum\":" G_STRINGIFY(WAKEUP_DELAY_S_MAX),
                  "How long to wait") ","
            STRING("reason", "Why, for the people who watch") ","
            STRING("prompt", "What you will be told when you wake"),
            "\"delay_secs\",\"prompt\"")},
};
/* clang-format on */

const struct builtin *builtin_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
        if (strcmp(builtins[i].name, name) == 0)
            return &builtins[i];
    return NULL;
}

const char *text_argument(const json_t *arguments, const char *name, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(arguments, name));
    return text && *text ? text : otherwise;
}

size_t count_argument(const json_t *arguments, const char *name, size_t otherwise)
{
    double count = json_number_value(json_object_get(arguments, name));
    return count >= 1 ? (size_t)MIN(count, COUNT_MAX) : otherwise;
}

struct tool_result result_of(const struct tool_context *tool_context, enum tool_end end,
                             const char *text, struct arena *arena)
{
    struct capture *capture = capture_create(TOOL_OUTPUT_BYTES_MAX);
    capture_append(capture, text, strlen(text));
    struct tool_result result = {end,
                                 arena_adopt(arena, capture_text(capture, tool_context->secrets))};
    capture_destroy(capture);
    return result;
}
