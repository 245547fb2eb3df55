#include "support.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

int parse_number(const char *text, int least, int most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < least || value > most)
		errx(EXIT_FAILURE, "'%s' is not a number from %d to %d", text, least, most);
	return (int)value;
}

int parse_cpu(const char *text)
{
	return parse_number(text, 0, CPU_SETSIZE - 1);
}

int open_in(const char *directory, const char *name, int flags)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	fd = open(path, flags | O_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "cannot open %s", path);
	return fd;
}

void write_text(int fd, const char *text)
{
	if (pwrite(fd, text, strlen(text), 0) < 0)
		err(EXIT_FAILURE, "cannot write '%s'", text);
}

const char *read_text(int fd, char text[TEXT_SIZE])
{
	ssize_t length = pread(fd, text, TEXT_SIZE - 1, 0);

	if (length < 0)
		err(EXIT_FAILURE, "cannot read");
	text[length] = '\0';
	return text;
}

static void tie_to(pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
}

void die_with_parent(void)
{
	tie_to(getppid());
}

pid_t fork_tied(void)
{
	pid_t parent = getpid(), child = fork();

	if (child < 0)
		err(EXIT_FAILURE, "cannot fork");
	if (child == 0)
		tie_to(parent);
	return child;
}

void run_on(int cpu, int priority)
{
	const struct sched_param parameters = { priority };
	cpu_set_t mask;

	CPU_ZERO(&mask);
	CPU_SET(cpu, &mask);
	if (sched_setaffinity(0, sizeof(mask), &mask) < 0 ||
	    sched_setscheduler(0, priority ? SCHED_FIFO : SCHED_OTHER, &parameters) < 0)
		err(EXIT_FAILURE, "cannot run on CPU %d at priority %d", cpu, priority);
}
