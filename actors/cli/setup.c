#include "actors/cli/setup.h"

static struct submission_options from_command_line(const char *path, enum purpose purpose,
                                                   const struct options *options)
{
    return (struct submission_options){.file = path,
                                       .purpose = purpose,
                                       .model = options->model,
                                       .agent = options->agent,
                                       .workspace = options->workspace,
                                       .budget_nanousd = options->budget_nanousd,
                                       .isolated = options->isolated,
                                       .rerun = options->rerun};
}

const struct pipeline *setup_pipeline(const char *path, enum purpose purpose,
                                      const struct options *options, struct arena *arena,
                                      struct error *err)
{
    struct submission_options wanted = from_command_line(path, purpose, options);
    return submission_load_pipeline(&wanted, arena, err);
}

int setup_submission(enum purpose purpose, const struct options *options, struct msg_submit *submit,
                     struct arena *arena, struct error *err)
{
    struct submission_options wanted =
        from_command_line(options->operands.items[0], purpose, options);
    return submission_prepare(&wanted, submit, arena, err);
}
