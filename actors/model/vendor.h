/* vendor.h - where servers that speak the same API differ. */
#ifndef ACTORS_MODEL_VENDOR_H
#define ACTORS_MODEL_VENDOR_H
#include "common/protocol/types.h"

/* How a server is told that the reply must follow a schema. */
enum schema_form {
    SCHEMA_NAMED,     /* the API's own json_schema */
    SCHEMA_IN_OBJECT, /* json_object with a schema beside it, in openai-chat */
    SCHEMA_ANY_JSON,  /* json_object alone, in openai-chat */
    SCHEMA_UNSUPPORTED,
};

/* How a server that speaks openai-chat is told the effort. */
enum effort_form {
    EFFORT_AS_FIELD,    /* reasoning_effort */
    EFFORT_IN_OBJECT,   /* reasoning.effort */
    EFFORT_WITH_SWITCH, /* reasoning_effort, but thinking.type turns reasoning off */
};

/* With every field zero, a request has the form that most servers accept. */
struct quirks {
    enum schema_form schema_form;
    enum effort_form effort_form;
    bool schema_with_tools;      /* takes a schema and tools in one request */
    bool shows_schema;           /* the model reads a strict schema, and is not only held to it */
    bool max_completion_tokens;  /* in place of max_tokens */
    bool usage_unasked;          /* it reports usage by default, so stream_options is left out */
    bool reports_cost;           /* usage.cost, in dollars */
    bool routes_to_hosts;        /* whose prices differ; provider.max_price limits them */
    bool cache_marks;            /* openai-chat that needs Anthropic's cache_control */
    bool wants_reasoning;        /* reasoning_content must come with every tool call */
    bool wants_signature;        /* the first call of a step must have a thought signature */
    bool short_call_ids;         /* nine letters and digits */
    bool no_user_after_tool;     /* an assistant message must come between them */
    bool no_encrypted_reasoning; /* asking for it may be refused */
    bool old_anthropic_version;  /* the current anthropic-version is refused */
    bool splits_nullable_enums;  /* a schema's enum must match its one type */
    bool truncates_prompts;      /* a prompt that is too long is cut, and not refused */
};

struct quirks vendor_quirks(const struct model *model);

#define CLAUDE(major, minor) (100 * (major) + (minor))
/* The generation in a model's name, as CLAUDE() gives it. 0 if the name shows none. */
int claude_version(const char *name);
#endif
