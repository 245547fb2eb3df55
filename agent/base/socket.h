/* Unix stream sockets that do not block. A path may be of any length, and under /proc/1/root. */
#pragma once

/* Each returns the descriptor, or -errno. */
int cw_socket_connect(const char *path);

/* Only our own user may connect. Any existing file of that name is replaced. */
int cw_socket_listen(const char *directory, const char *name);
