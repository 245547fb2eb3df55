#include "cpuwarden/node/undo.h"

#include <sys/xattr.h>

#include "cpuwarden/base/cpuset.h"
#include "cpuwarden/base/error.h"

#define ATTRIBUTE "trusted.cpuwarden.original"

int cw_undo_remember(int fd, bool replace)
{
	struct cw_cpulist content;
	ssize_t length = pread(fd, content.text, sizeof(content.text), 0);

	if (length < 0 ||
	    fsetxattr(fd, ATTRIBUTE, content.text, (size_t)length, replace ? 0 : XATTR_CREATE) < 0)
		return errno == EEXIST ? 0 : cw_errno();
	return 0;
}

int cw_undo_restore(int fd)
{
	struct cw_cpulist content;
	ssize_t length = fgetxattr(fd, ATTRIBUTE, content.text, sizeof(content.text));

	if (length < 0)
		return errno == ENODATA ? 0 : cw_errno();
	if (pwrite(fd, content.text, (size_t)length, 0) < 0)
		return cw_errno();
	cw_undo_forget(fd);
	return 1;
}

void cw_undo_forget(int fd)
{
	(void)fremovexattr(fd, ATTRIBUTE);
}
