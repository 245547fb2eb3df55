/* Libraries that are loaded at their first use, so that an agent that needs none pays for none. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* The packaging finds the names of these libraries in this section of the program. */
#define CW_SONAME(variable, soname)                                                                \
	static const char variable[] __attribute__((section(".cpuwarden.dlopen"))) = soname

/* From a list of functions, these make a struct of pointers and the table that fills it. */
#define CW_LIBRARY_MEMBER(function) __typeof__(function) *(function);
#define CW_LIBRARY_SYMBOL(library, function) { #function, (void **)&(library).function },

struct cw_library_symbol {
	const char *name;
	void **address;
};

/*
 * Finds all the symbols in that library or in those that it needs, unless an earlier call has. The
 * table ends with { 0 }. Returns 0 or -ELIBACC.
 */
int cw_library_load(const char *soname, const struct cw_library_symbol *symbols,
		    struct cw_error *error);
