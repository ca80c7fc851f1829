/* How other threads hand work to the event loop's thread. */
#pragma once

#include <event2/event.h>

typedef void errand(void *context);

/* Errands run in the order in which they were sent. */
void errand_send(struct event_base *loop, errand *run, void *context);
