/* topics.h - the prefixes by which streamed text is subscribed to. See docs/events.md. */
#ifndef COMMON_PROTOCOL_TOPICS_H
#define COMMON_PROTOCOL_TOPICS_H

/* Followed by a run's id. Actors send a run's text only while some subscription matches this. */
#define TOPIC_DELTA "delta."
/* The one prefix that does not count for that. It gets the text that others have asked for. */
#define TOPIC_DELTA_PASSIVE "delt"
#endif
