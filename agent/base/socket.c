#include "base/socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/file.h"

#define TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

int cw_socket_connect(const char *path)
{
	CW_AUTO_CLOSE int path_fd = cw_file_open(AT_FDCWD, path, O_PATH), fd = -1;
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (path_fd < 0)
		return path_fd;
	(void)cw_file_name_fd(address.sun_path, path_fd);
	fd = socket(AF_UNIX, TYPE, 0);
	/* A Unix socket connects at once or not at all. */
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return cw_errno();
	return CW_TAKE_FD(fd);
}

int cw_socket_listen(const char *directory, const char *name)
{
	CW_AUTO_CLOSE int dir_fd = cw_file_open(AT_FDCWD, directory, O_PATH), fd = -1;
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (dir_fd < 0)
		return dir_fd;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", CW_FD_PATH(dir_fd), name);
	(void)unlinkat(dir_fd, name, 0);
	fd = socket(AF_UNIX, TYPE, 0);
	/* bind() gives the new file the mode of the socket, so set the mode first. */
	if (fd < 0 || fchmod(fd, 0600) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return cw_errno();
	return CW_TAKE_FD(fd);
}
