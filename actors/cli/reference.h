/* reference.h - man pages and shell completion, from the tables that parse the command line.
 * The build makes them with `troupe --write-reference DIRECTORY`. */
#ifndef ACTORS_CLI_REFERENCE_H
#define ACTORS_CLI_REFERENCE_H
#include "actors/cli/options.h"

struct cli_commands {
    const struct cli_command *items;
    size_t count;
};

/* Returns an exit status. */
int reference_write(struct cli_commands commands, const char *directory);

/* The caller frees each text. */
char *manual_overview(struct cli_commands commands);
char *manual_page(const struct cli_command *command);
/* Only the table that scripts/packaging/completion.bash consults. */
char *completion_for_bash(struct cli_commands commands);
char *completion_for_zsh(struct cli_commands commands);

/* Whether its operands are alternatives that each start with a word, as in "add NAME|list". */
static inline bool has_verbs(const struct cli_command *command)
{
    return g_ascii_islower(*command->operands);
}
#endif
