/*
 * A program that cannot pin itself. It obeys its arguments, then each line of its input, and runs
 * until killed. It answers each with a line, and first prints the memory nodes that it began with.
 *
 *   spin|tick|sleep NAME  starts a thread of that name, and prints its id
 *   rename TID NAME
 *   end TID
 *   touch|huge MIB        fills that much memory, or that much in huge pages
 *   flush PATH            maps that file, changes it, and starts to write it back
 *   churn COUNT           starts and ends that many threads, one after another
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STACK_SIZE (128 * 1024)

struct birth {
	const char *mode, *name;
	pid_t tid;
	sem_t named;
};

/* What ends the thread that it is sent to. All threads block it. */
static sigset_t ending;

static void *live(void *context)
{
	struct birth *birth = context;
	const struct timespec nap = { .tv_sec = strcmp(birth->mode, "sleep") == 0 ? 1000 : 0,
				      .tv_nsec = strcmp(birth->mode, "tick") == 0 ? 20000000 : 0 };
	int stays = strcmp(birth->mode, "churn") != 0;

	(void)pthread_setname_np(pthread_self(), birth->name);
	birth->tid = gettid();
	(void)sem_post(&birth->named);
	while (stays)
		stays = sigtimedwait(&ending, NULL, &nap) < 0;
	return NULL;
}

static long start_thread(const char *mode, const char *name)
{
	struct birth birth = { mode, .name = name };
	pthread_attr_t attributes;

	(void)sem_init(&birth.named, 0, 0);
	(void)pthread_attr_init(&attributes);
	(void)pthread_attr_setstacksize(&attributes, STACK_SIZE);
	(void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	if (pthread_create(&(pthread_t){ 0 }, &attributes, live, &birth) != 0)
		return -1;
	(void)sem_wait(&birth.named);
	return birth.tid;
}

static long rename_thread(char *words)
{
	char path[64], *name;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%ld/comm", strtol(words, &name, 10));
	file = fopen(path, "we");
	if (!file)
		return -1;
	fputs(name + 1, file);
	return fclose(file);
}

static long fill(size_t size, int flags)
{
	return -(mmap(NULL, size, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | flags, -1, 0) == MAP_FAILED);
}

static long flush(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED)
		return -1;
	memset(pages, 1, size);
	return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static long carry_out(const char *verb, char *rest)
{
	long number = strtol(rest, NULL, 10);

	if (strcmp(verb, "rename") == 0)
		return rename_thread(rest);
	if (strcmp(verb, "flush") == 0)
		return flush(rest);
	if (strcmp(verb, "end") == 0)
		return tgkill(getpid(), (pid_t)number, SIGUSR1);
	if (strcmp(verb, "touch") == 0 || strcmp(verb, "huge") == 0)
		return fill((size_t)number << 20, *verb == 'h' ? MAP_HUGETLB : 0);
	if (strcmp(verb, "churn") != 0)
		return start_thread(verb, rest);
	while (number > 0 && start_thread(verb, "rx-brief") > 0)
		number--;
	return -number;
}

static void obey(char *line)
{
	const char *verb = strsep(&line, " ");

	printf("%ld\n", line ? carry_out(verb, line) : -1);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if (strncmp(line, "Mems_allowed_list:\t", strlen("Mems_allowed_list:\t")) == 0)
			fputs(strchr(line, '\t') + 1, stdout);
	fflush(stdout);
	(void)sigemptyset(&ending);
	(void)sigaddset(&ending, SIGUSR1);
	(void)pthread_sigmask(SIG_BLOCK, &ending, NULL);
	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		obey(line);
	}
	for (;;)
		pause();
}
