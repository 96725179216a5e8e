/* limits.h - the size limits that more than one process must agree on. */
#ifndef COMMON_BASE_LIMITS_H
#define COMMON_BASE_LIMITS_H
#include <stddef.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* A task, or one reply. About a million tokens. */
#define TEXT_BYTES_MAX (4 * MIB)
/* A pipeline file, and the pipeline once its anchors and defaults are filled in. */
#define PIPELINE_FILE_BYTES_MAX (1 * MIB)
#define PIPELINE_BYTES_MAX (4 * MIB)
#define PIPELINE_FILE_DEPTH_MAX 64
#define PIPELINE_AGENTS_MAX 1000
/* How deeply parallel, repeat, route and for_each may nest. Each takes four of the 32 levels of
 * nesting that a message may have. */
#define FLOW_NESTING_MAX 6
#define FLOW_ROUNDS_MAX 10000
#define FLOW_ITEMS_MAX 10000
/* A page is closed once it passes this size, so it holds at most this and one more item. */
#define PAGE_BYTES (256 * KIB)
/* What an actor reports at once: a reply with its tool calls and state, and its text again. */
#define REPORT_BYTES_MAX (16 * MIB)
/* One message: room for a pipeline, a page and the largest item. */
#define MESSAGE_BYTES_MAX (32 * MIB)
/* The name of an agent, a provider or a tool. */
#define NAME_BYTES_MAX 64
/* A shell command that a model writes. The kernel allows one argument 128 KiB. */
#define SHELL_COMMAND_BYTES_MAX (120 * KIB)
/* The background jobs that one participant may have running at once. */
#define JOBS_RUNNING_MAX 16
#define JOB_TIMEOUT_S_DEFAULT 3600
#define JOB_TIMEOUT_S_MAX 86400
#define WAKEUP_DELAY_S_MAX 2592000
/* No provider counts this many in one call. It keeps sums of tokens and money from overflowing. */
#define CALL_TOKENS_MAX 1000000000

/* How deep delegates and sub-pipelines may nest. */
#define DELEGATION_DEPTH_MAX 4
/* How many tool calls of one step may run at once. */
#define ACTIONS_AT_ONCE_MAX 16
#endif
