/* A temporary folder for tests that read files, and cmocka with what it needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* Cmocka set-up and tear-down: the test runs with a new, empty folder as its working one. */
int scratch_enter(void **state);
int scratch_leave(void **state);

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

/* Makes the folders on the way too. */
void scratch_write(const char *path, const char *content);

void assert_mentions(const char *text, const char *part);
