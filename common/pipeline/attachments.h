/* attachments.h - what may be attached, who can take it, and the most that it can cost. */
#ifndef COMMON_PIPELINE_ATTACHMENTS_H
#define COMMON_PIPELINE_ATTACHMENTS_H
#include "common/base/limits.h"
#include "common/protocol/types.h"

#define IMAGE_BYTES_MAX (20 * MIB)
#define IMAGE_SIDE_PIXELS_MAX 16384
#define PDF_BYTES_MAX (48 * MIB)
#define ATTACHMENT_NAME_BYTES_MAX 200
/* Of one message or one tool result. */
#define ATTACHMENTS_MAX 100
#define ATTACHMENTS_BYTES_MAX (64 * MIB)

/* Each error names the file and the limit. */
int attachment_check_size(const struct attachment *attachment, const char *name, struct error *err);
/* For one message that goes to this model, which may be NULL. */
int attachments_check(struct attachment_list attachments, const struct model *model,
                      struct error *err);
/* Fails unless this participant can take them. */
int attachments_check_reader(struct attachment_list attachments, const struct agent *agent,
                             struct error *err);
/* For a task or a prompt, which every participant that reads it must be able to take. */
int attachments_check_readers(struct attachment_list attachments, const struct pipeline *pipeline,
                              struct error *err);

/* The most input tokens that the model's provider can bill for a call that has `other_tokens` and
 * this attachment. With a PDF that is the model's whole window. */
int64_t attachment_add_tokens(const struct attachment *attachment, const struct model *model,
                              int64_t other_tokens);

/* Such as "shot.png (image/png, 800x600, 1.2 MB)". In the arena. */
const char *attachment_describe(const struct attachment *attachment, struct arena *arena);
#endif
