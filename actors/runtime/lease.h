/* lease.h - a lease is the broker's grant of one turn, job or notification to this actor. The code
 * that does the work reads the transcript and reports to the broker through it. */
#ifndef ACTORS_RUNTIME_LEASE_H
#define ACTORS_RUNTIME_LEASE_H
#include "actors/runtime/mailbox.h"
#include "actors/runtime/tool_context.h"
#include "common/protocol/recording.h"

/* What an actor's children need from its host. */
struct host {
    const char *state_directory;
    const char *guardian;
    int worker_lock_fd;        /* the worker's lock */
    const char *workspace;     /* that a fleet's paths start from; otherwise NULL */
    const char *key_file;      /* or NULL */
    bool is_in_copy_namespace; /* as an actor for an isolated step must be */
    int copy_namespace_errno;  /* why it is not, if it was to be */
};

struct lease {
    struct mailbox *mailbox;
    const struct host *host;
    struct arena *arena;         /* lasts as long as the lease, but see lease_begin_steps */
    struct arena *lasting_arena; /* what `arena` was before that */
    const struct msg_assign *assignment;
    const struct agent *agent;
    const char *workspace;   /* absolute */
    GArray *entries;         /* struct entry: the transcript */
    bool is_newly_compacted; /* and no entry has been added since */
    struct secrets *secrets;
    int64_t deadline_ms;
    struct wait_hook wait_hook; /* gives up when the broker wants the lease back */

    struct msg_report pending_report;     /* what has happened since the last report */
    const struct msg_proceed *first_call; /* came with the assignment, and is not used yet */
    int64_t call;              /* the id of the latest model call that the broker granted */
    enum call_purpose purpose; /* of that call */
    struct model model;        /* of that call, with its output cap */
    size_t fallback;           /* which of the agent's fallbacks that is, from 1 */
    GString *unsent_text, *unsent_reasoning;
    int64_t sent_text_bytes, text_due_ms;
    const struct blob *servers; /* as in struct request_sources */

    const struct recorded_turn *recorded; /* NULL unless this is a replay */
    size_t recorded_calls;                /* how many of its calls have been made */

    /* In an isolated step: adds the copy's changes to the pending report, if the journal lacks
     * them. It is called for each result, and when the lease ends. */
    int (*save_changes)(struct lease *lease, struct error *err);
    int64_t saved_version;
};

/* Reads the transcript. False if the broker took the lease back meanwhile. Call lease_end either
 * way. */
bool lease_begin(struct lease *lease, struct mailbox *mailbox, const struct host *host,
                 const struct msg_assign *assignment, struct arena *arena);
/* Reports how the turn ended, or with NULL releases it unfinished. `keeps` says that this actor has
 * child processes for the participant's next lease, and should get no other work. */
void lease_end(struct lease *lease, const struct turn_end *end, bool keeps);

/* What is put in the lease's arena from now on is freed whenever the transcript is read again, so
 * that a turn's memory is bounded as its context is. */
void lease_begin_steps(struct lease *lease);

/* Good until an entry is added, or the transcript is read again. */
struct entry_list lease_transcript(const struct lease *lease);
struct tool_context lease_tool_context(const struct lease *lease);

/* Each of these sends the pending report and waits for the broker's answer. False means that the
 * broker wants the lease back, and nothing more may be started.
 *
 * lease_reserve asks permission for one attempt at a model call. */
bool lease_reserve(struct lease *lease, const struct reservation *reservation,
                   struct msg_proceed *grant);
/* For Claude Code's own calls. While the answer is `pending`, ask again whenever the mailbox has
 * been nudged, and every few seconds. */
bool lease_permit(struct lease *lease, const struct foreign_call *call, struct msg_proceed *grant);
/* Puts an MCP server's question to a person, and waits for the answer. That time is added to the
 * lease's deadline. */
bool lease_ask(struct lease *lease, const struct server_question *question,
               struct msg_proceed *answer);
bool lease_observe(struct lease *lease, const struct foreign_call *call);
/* Asks permission to run the next tool call, or the participant's command. */
bool lease_intend(struct lease *lease, struct msg_proceed *grant);
/* The same for that action of the latest step, from 1. Its neighbours may be granted with it. */
bool lease_intend_action(struct lease *lease, size_t number, struct msg_proceed *grant);
/* Reports the results of actions that were granted together. The transcript is not changed. */
bool lease_report_results(struct lease *lease, struct action_list of_step,
                          struct numbered_result_list results);
/* Replaces the transcript with the broker's, so that this actor sees just what a successor would.
 */
bool lease_read_again(struct lease *lease);
/* These have the broker drop the entries before that index, or cut their results to `max_bytes`.
 * Then they read the transcript again. */
bool lease_trim(struct lease *lease, size_t first_kept);
bool lease_shorten(struct lease *lease, size_t before, int64_t max_bytes);
/* Reads a copy of the transcript in which a blanked result has up to `bytes` of its text. */
bool lease_read_excerpts(struct lease *lease, int64_t bytes, struct entry_list *entries,
                         struct arena *arena);
bool lease_flush(struct lease *lease);

/* These add to the pending report, which goes with the next call above or with lease_end. What they
 * point to must last as long as the lease. lease_settle is about the latest model call; the others
 * also add an entry to the transcript. */
void lease_settle(struct lease *lease, struct settlement settlement);
void lease_add_decision(struct lease *lease, const struct reply *reply, const struct usage *usage,
                        const struct decision *decision);
bool lease_add_result(struct lease *lease, const struct action *action,
                      const struct action_result *result);
/* For a result that the broker has already, and so is not reported. */
void lease_add_recorded_result(struct lease *lease, const struct action *action,
                               const struct action_result *result);
void lease_add_note(struct lease *lease, const struct note *note);

/* Streams the latest model call's text to monitors: the first piece at once, then a few times a
 * second. A summary is not the agent speaking, and is not streamed. */
void lease_stream(struct lease *lease, const char *text);
/* The same for its reasoning, of which a part is dropped if nobody reads it for long. */
void lease_stream_reasoning(struct lease *lease, const char *text);

/* These make a turn_end in the lease's arena. Secrets are redacted from a failure's cause. */
const struct turn_end *lease_success(struct lease *lease, const char *text);
const struct turn_end *lease_failure(struct lease *lease, enum finish finish, const char *text,
                                     const char *format, ...) G_GNUC_PRINTF(4, 5);
const struct turn_end *lease_timed_out(struct lease *lease);
#endif
