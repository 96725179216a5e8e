/* commands.h - one function for each command. Each returns the exit status. */
#ifndef ACTORS_CLI_COMMANDS_H
#define ACTORS_CLI_COMMANDS_H
#include "actors/cli/options.h"

typedef int cli_handler(const struct options *options, struct arena *arena);

cli_handler cli_run, cli_fork, cli_resume, cli_send, cli_chat;
cli_handler cli_batch, cli_eval;
cli_handler cli_load, cli_upload;
cli_handler cli_check, cli_models;
cli_handler cli_doctor, cli_init;
cli_handler cli_export, cli_replay;
cli_handler cli_ps, cli_show, cli_status;
cli_handler cli_diff, cli_apply;
cli_handler cli_watch;
cli_handler cli_approvals, cli_approve, cli_revise, cli_reject, cli_answer;
cli_handler cli_budget, cli_schedules;
cli_handler cli_interrupt, cli_cancel, cli_clear, cli_close, cli_prune, cli_stop;
cli_handler cli_broker, cli_worker, cli_private_worker, cli_keys;
cli_handler cli_web, cli_mcp, cli_tokens;
#endif
