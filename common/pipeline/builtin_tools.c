#include "common/pipeline/builtin_tools.h"

#include "common/base/limits.h"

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
const struct builtin_tool builtin_tools[] = {
    {"read_file", TOOL_HARMLESS | TOOL_REPEATABLE | TOOL_TAKES_PATH | TOOL_ONLY_READS,
     "Read an image, a PDF or a text file. Each line comes after its number and a tab, which are not in "
     "the file. A long file comes in parts, and the last line gives the total.",
     OBJECT(FILE_PATH ","
            COUNT("offset", "The first line to read, counting from 1") ","
            COUNT("limit", "How many lines to read"),
            "\"path\"")},
    {"list_files", TOOL_HARMLESS | TOOL_REPEATABLE | TOOL_TAKES_PATH | TOOL_ONLY_READS,
     "List files and folders, the nearest first, or find them by name with a glob. "
     "Folders end in /. What git ignores, node_modules and virtualenvs are listed "
     "only when given as the path.",
     OBJECT(STRING("path", "The folder. Default: the workspace") ","
            STRING("glob", "Only names like this, such as *.py") ","
            COUNT("depth", "How many levels to list. Default: as many as fit"),
            "")},
    {"search_files", TOOL_HARMLESS | TOOL_REPEATABLE | TOOL_TAKES_PATH | TOOL_ONLY_READS,
     "Find the lines that match a regular expression, as path:line:text. What git "
     "ignores, node_modules and virtualenvs are searched only when given as the "
     "path.",
     OBJECT(STRING("pattern", "A Perl-style regular expression") ","
            STRING("path", "The file or folder. Default: the workspace") ","
            STRING("glob", "Only files named like this, such as *.py") ","
            BOOLEAN("ignore_case", "Default: false") ","
            COUNT("context", "Lines to show before and after each match, up to "
                             G_STRINGIFY(CONTEXT_LINES_MAX) ". Default: 0"),
            "\"pattern\"")},
    {"write_file", TOOL_WRITES | TOOL_TAKES_PATH,
     "Create a file, or replace all of it. Makes missing folders.",
     OBJECT(FILE_PATH ","
            STRING("content", "The whole text of the file"),
            "\"path\",\"content\"")},
    {"edit_file", TOOL_WRITES | TOOL_TAKES_PATH,
     "Replace one exact piece of text in a file. The result shows the changed lines, "
     "so there is no need to read the file again.",
     OBJECT(FILE_PATH ","
            STRING("old_text", "The text to replace, exactly as in the file, with its indentation "
                               "and without line numbers. It must occur once") ","
            STRING("new_text", "The text to put in its place") ","
            BOOLEAN("replace_all", "Replace every occurrence. Default: false"),
            "\"path\",\"old_text\",\"new_text\"")},
    {"shell", TOOL_WRITES | TOOL_TAKES_COMMAND,
     "Run a bash command in the workspace, and get its output and errors together. Each "
     "call is a new shell with no input: cd and variables do not carry over, and "
     "whatever it starts ends with it. Long output is cut, and saved to a file.",
     OBJECT(STRING("command", "The command") ","
            COUNT("timeout_secs", "Default: " G_STRINGIFY(SHELL_TIMEOUT_S_DEFAULT)
                                  ". At most " G_STRINGIFY(SHELL_TIMEOUT_S_MAX)),
            "\"command\"")},
    {"git_commit", 0,
     "Commit the workspace's changes, new files included, to the current branch. No "
     "git add is needed. Hooks do not run, and nothing is pushed.",
     OBJECT(STRING("message", "A short subject, then a blank line and why the change was made") ","
            FIELD("paths", "\"array\",\"items\":{\"type\":\"string\"}",
                  "The files or folders to commit. Default: every change, other people's too"),
            "\"message\"")},
    /* A job is started by the commit that holds the call's result, and by nothing earlier. */
    {"run_background", TOOL_WRITES | TOOL_TAKES_COMMAND | TOOL_REPEATABLE | TOOL_WAKES_AGENT,
     "Start a long bash command in the workspace, and get a job_id at once. You "
     "may end your turn: you are woken with its output when it finishes.",
     OBJECT(STRING("command", "The command") ","
            FIELD("timeout_secs", "\"integer\",\"minimum\":0,\"maximum\":" G_STRINGIFY(JOB_TIMEOUT_S_MAX),
                  "Default: " G_STRINGIFY(JOB_TIMEOUT_S_DEFAULT)),
            "\"command\"")},
    {"check_background", TOOL_HARMLESS | TOOL_REPEATABLE,
     "See whether a background job has finished, and its output so far.",
     OBJECT(JOB_ID, "\"job_id\"")},
    {"cancel_background", TOOL_HARMLESS | TOOL_REPEATABLE,
     "Stop a background job.",
     OBJECT(JOB_ID, "\"job_id\"")},
    {"schedule_wakeup", TOOL_HARMLESS | TOOL_REPEATABLE | TOOL_WAKES_AGENT | TOOL_NEEDS_NO_FILES,
     "Be woken with a prompt after a delay. End your turn to wait for it. There "
     "is one wakeup: a second call replaces the first.",
     OBJECT(FIELD("delay_secs", "\"integer\",\"minimum\":1,\"maximum\":" G_STRINGIFY(WAKEUP_DELAY_S_MAX),
                  "How long to wait") ","
            STRING("reason", "Why, for the people who watch") ","
            STRING("prompt", "What you will be told when you wake"),
            "\"delay_secs\",\"prompt\"")},
    {"ask_user", TOOL_HARMLESS | TOOL_REPEATABLE | TOOL_ASKS_PERSON | TOOL_NEEDS_NO_FILES,
     "Ask a person one question, and get their answer. It may take hours, so ask only what you "
     "cannot find out, and put all of your questions in one step.",
     OBJECT(STRING("question", "The question, with what is needed to answer it: the person may "
                               "not have read the conversation") ","
            FIELD("choices", "\"array\",\"items\":{\"type\":\"string\"},\"maxItems\":"
                             G_STRINGIFY(QUESTION_CHOICES_MAX),
                  "Answers to offer. The person may still give another"),
            "\"question\"")},
    {0},
};
/* clang-format on */

const struct builtin_tool *builtin_tool_find(const char *name)
{
    for (const struct builtin_tool *tool = builtin_tools; tool->name; tool++)
        if (g_str_equal(tool->name, name))
            return tool;
    return NULL;
}

bool tool_name_has_trait(const char *name, enum tool_trait trait)
{
    const struct builtin_tool *tool = builtin_tool_find(name);
    return tool && (tool->traits & trait);
}

bool tool_has_trait(const struct tool *tool, enum tool_trait trait)
{
    return tool->kind == TOOL_BUILTIN && tool_name_has_trait(tool->name, trait);
}
