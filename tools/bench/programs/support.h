/* What the timing programs share. Any failure ends the program, with a message. */
#pragma once

#include <err.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define AGENT_PRIORITY 40
/* Enough that no other work comes between an event and the look at the clock. */
#define TIMER_PRIORITY 1
#define TEXT_SIZE 4096

int parse_number(const char *text, int least, int most);
int parse_cpu(const char *text);

int open_in(const char *directory, const char *name, int flags);
void write_text(int fd, const char *text);
const char *read_text(int fd, char text[TEXT_SIZE]);

void die_with_parent(void);
/* As fork(), and the child dies with its parent. */
pid_t fork_tied(void);

/* A `priority` above 0 is a real-time one. */
void run_on(int cpu, int priority);
