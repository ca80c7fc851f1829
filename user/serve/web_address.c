#include "serve/web_address.h"

#include "base/error.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <string.h>

static bool parse_host(const char *host, uint16_t port, union web_address *address)
{
    size_t length = strlen(host);
    if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
        g_autofree char *inner = g_strndup(host + 1, length - 2);
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, inner, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return !*host || g_ascii_strcasecmp(host, "localhost") == 0 ||
           inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

bool web_address_parse(const char *text, union web_address *address, GError **error)
{
    const char *colon = strrchr(text, ':');
    g_autofree char *host = g_strndup(text, colon ? (size_t)(colon - text) : 0);
    guint64 port;
    if (!g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 0, UINT16_MAX, &port, NULL))
        return fail_usage(error, "'%s' does not end in a port; write it like :9464 or 0.0.0.0:9464",
                          text);
    return parse_host(host, (uint16_t)port, address) ||
           fail_usage(error, "'%s' is not an IP address; write it like 10.0.0.7:9464 or [::]:9464",
                      host);
}

char *web_address_text(const union web_address *address)
{
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET)
        return g_strdup_printf("%s:%u",
                               inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                               ntohs(address->v4.sin_port));
    return g_strdup_printf("[%s]:%u",
                           inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                           ntohs(address->v6.sin6_port));
}

static bool is_loopback(const union web_address *address)
{
    return address->any.sa_family == AF_INET
               ? ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

/* A web site can point its own name at 127.0.0.1, and then read us through its visitor's browser.
 * Such a request still carries that name. */
bool web_address_serves_host(const union web_address *address, const char *host)
{
    return !is_loopback(address) || !host || parse_host(host, 0, &(union web_address){0});
}
