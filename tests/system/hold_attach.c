/*
 * hold_attach COMMAND...: holds the command at its first BPF_PROG_ATTACH, prints "held", and lets
 * it go on when stdin ends. By then runc has listed the device filter that it means to replace.
 */
#include <err.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int listen_for_attach(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, BPF_PROG_ATTACH, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };

	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
			    &program);
}

static void *answer(void *context)
{
	const int *listener = context;

	for (;;) {
		struct seccomp_notif call = { 0 };
		struct seccomp_notif_resp go_on = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };

		/* Either fails if a signal has interrupted the call, which then comes again. */
		if (ioctl(*listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
			continue;
		if (!feof(stdin)) {
			dprintf(STDOUT_FILENO, "held\n");
			while (getchar() != EOF)
				continue;
		}
		go_on.id = call.id;
		(void)ioctl(*listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static int listener;
	pthread_t thread;
	int status;

	if (argc < 2)
		errx(2, "usage: hold_attach COMMAND...");
	listener = listen_for_attach();
	if (listener < 0)
		err(2, "seccomp");
	if (fork() == 0) {
		execvp(argv[1], argv + 1);
		err(2, "%s", argv[1]);
	}
	if (pthread_create(&thread, NULL, answer, &listener) != 0 || wait(&status) < 0)
		errx(2, "cannot run %s", argv[1]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}
