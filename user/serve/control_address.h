/* Where tracers listen. The addresses are abstract Unix sockets, which vanish with their process,
 * so a killed tracer leaves nothing behind. Anyone can connect to one or make one up: both sides
 * go by the peer's credentials. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

struct control_address {
    struct sockaddr_un socket;
    socklen_t length;
};

/* An address that nobody can have guessed and taken. */
struct control_address control_address_new(void);

/* A new array of the struct control_address of every listener in this network namespace. With
 * NMT_BPF_GROUP set, only tracers that were started with the same value are seen. */
GArray *control_address_list(void);

/* Fills in the peer, and says whether it is root, our own user, or the one who called sudo. */
bool control_peer_is_trusted(int fd, struct ucred *peer);
