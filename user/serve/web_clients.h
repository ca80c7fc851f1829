/* Limits on HTTP clients, which libevent 2.1 lacks: on their number and rate, on the time and the
 * memory that each may take. Room is made by cutting off the oldest, so idle connections cannot
 * lock a scraper out. For the thread of the server's loop. */
#pragma once

#include <event2/http.h>
#include <event2/listener.h>
#include <glib.h>

struct web_clients;

/* Has the server take its connections from the listener, which it then owns. */
struct web_clients *web_clients_new(struct evhttp *server, struct evconnlistener *listener);
/* After the server has been freed. */
void web_clients_free(struct web_clients *clients);

/* Answers and hangs up. Clients that are sent the same body share its bytes. */
void web_clients_reply(struct web_clients *clients, struct evhttp_request *request, int status,
                       const char *content_type, GBytes *body);
