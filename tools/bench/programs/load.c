/* A container's process: it sleeps, spins, or naps ten thousand times a second. */
#include <string.h>

#include "support.h"

#define NAP_US 100

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";

	die_with_parent();
	if (strcmp(mode, "sleep") == 0)
		for (;;)
			(void)pause();
	if (strcmp(mode, "nap") == 0)
		for (;;)
			(void)usleep(NAP_US);
	if (strcmp(mode, "spin") == 0)
		for (;;)
			continue;
	errx(2, "usage: load sleep|nap|spin");
}
