/* Where --listen listens. Names other than localhost are never looked up. */
#pragma once

#include <glib.h>
#include <netinet/in.h>
#include <stdbool.h>

union web_address {
    struct sockaddr any; /* its family is AF_UNSPEC if there is no address */
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Reads [ADDRESS]:PORT or a bare port. Anything else is an ERROR_USAGE. */
bool web_address_parse(const char *text, union web_address *address, GError **error);

/* A new string such as "127.0.0.1:9464" or "[::1]:9464". */
char *web_address_text(const union web_address *address);

/* Whether a listener at this address should answer a request for this host, which is without its
 * port and may be NULL. */
bool web_address_serves_host(const union web_address *address, const char *host);
