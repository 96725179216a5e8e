/* journal.h - what store.h promises, in memory, with a transaction that a crash can take back. The
 * simulator and the core's unit tests share it. */
#ifndef TESTS_SIM_JOURNAL_H
#define TESTS_SIM_JOURNAL_H
#include "broker/index.h"

struct journal *journal_create(void);
void journal_destroy(struct journal *journal);
void journal_append(struct journal *journal, const char *run, struct bytes record);
void journal_index(struct journal *journal, const struct run_entry *entry);
void journal_put(struct journal *journal, const char *name, struct bytes fact);
void journal_put_blob(struct journal *journal, const struct blob *blob, int64_t stored,
                      int64_t until_ms);
void journal_put_chunk(struct journal *journal, const char *hash, int64_t offset,
                       struct bytes chunk);
void journal_use_blob(struct journal *journal, const char *hash, int64_t run_number);
void journal_read_blob(struct journal *journal, const char *hash, int64_t run_number,
                       struct blob_state *state);
void journal_read_chunk(struct journal *journal, const char *hash, int64_t offset,
                        bytes_visitor *visit, void *visitor_context);
/* Shows the visitor each record that it makes durable. */
void journal_commit(struct journal *journal, bytes_visitor *visit, void *context);
void journal_roll_back(struct journal *journal);
int64_t journal_last_seq(const struct journal *journal);
/* The query's key is not looked at. */
void journal_read_records(const struct journal *journal, const struct record_query *query,
                          bytes_visitor *visit, void *context);
void journal_read_runs(const struct journal *journal, const struct run_query *query,
                       row_visitor *visit, void *context);
void journal_read_facts(const struct journal *journal, const struct fact_query *query,
                        bytes_visitor *visit, void *context);
#endif
