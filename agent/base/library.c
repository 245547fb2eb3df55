#include "base/library.h"

#include <dlfcn.h>

int cw_library_load(const char *soname, const struct cw_library_symbol *symbols,
		    struct cw_error *error)
{
	void *library;

	if (*symbols->address)
		return 0;
	library = dlopen(soname, RTLD_NOW);
	for (const struct cw_library_symbol *each = symbols; each->name; each++) {
		*each->address = library ? dlsym(library, each->name) : NULL;
		if (*each->address)
			continue;
		*symbols->address = NULL;
		return cw_fail(error, -ELIBACC, "cannot load a library: %s", dlerror());
	}
	return 0;
}
