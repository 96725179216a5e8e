/* overflow.h - tells from an error's message that a request was too large, and for what. */
#ifndef ACTORS_MODEL_OVERFLOW_H
#define ACTORS_MODEL_OVERFLOW_H

enum excess {
    EXCESS_NONE,
    EXCESS_CONTEXT,     /* the prompt does not fit the model */
    EXCESS_RATE,        /* too many tokens for now */
    EXCESS_WHOLE_QUOTA, /* the request alone is more than a minute's or a day's tokens */
};

enum excess excess_in_message(const char *message);
#endif
