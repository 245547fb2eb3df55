/* A client's connection to the agent. */
#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"
#include "daemon/control.h"

#define TIMEOUT_S 60

int cw_control_connect(const char *path)
{
	CW_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct timeval timeout = { .tv_sec = TIMEOUT_S };
	struct ucred peer;

	if (!cw_text_copy(address.sun_path, sizeof(address.sun_path), path))
		return -ENAMETOOLONG;
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0)
		return cw_errno();
	/* Another user's process is no agent, whatever name it listens on. */
	return peer.uid == 0 || peer.uid == geteuid() ? CW_TAKE_FD(fd) : -ECONNREFUSED;
}
