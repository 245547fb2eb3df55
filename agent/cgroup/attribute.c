#include "cgroup/attribute.h"

#include <string.h>
#include <sys/xattr.h>

#include "base/error.h"

int cw_attribute_read(int fd, const char *name, char *text, size_t size)
{
	ssize_t length = fgetxattr(fd, name, text, size - 1);

	if (length < 0)
		return cw_errno();
	text[length] = '\0';
	return 0;
}

int cw_attribute_write(int fd, const char *name, const char *text)
{
	return fsetxattr(fd, name, text, strlen(text), 0) < 0 ? cw_errno() : 0;
}

void cw_attribute_remove(int fd, const char *name)
{
	(void)fremovexattr(fd, name);
}
