/* blob_cache.h - the blobs that rows refer to. The latest few are kept in memory, so that a batch's
 * pipeline is hashed and read once, and not for each run. */
#ifndef BROKER_STORE_BLOB_CACHE_H
#define BROKER_STORE_BLOB_CACHE_H
#include "broker/store/record_row.h"
#include "broker/store/store.h"

struct blob_cache *blob_cache_create(struct store *store);
void blob_cache_destroy(struct blob_cache *cache);
/* What its functions return lasts until the next call of either. */
struct row_blobs blob_cache_access(struct blob_cache *cache);
/* For when blobs may have been deleted. */
void blob_cache_empty(struct blob_cache *cache);
#endif
