#include "kube/api/tls.h"

#define SYMBOL(function) CW_LIBRARY_SYMBOL(cw_tls, function)

struct cw_tls cw_tls;

int cw_tls_load(struct cw_error *error)
{
	static const struct cw_library_symbol symbols[] = { CW_TLS_FUNCTIONS(SYMBOL){ 0 } };
	CW_SONAME(soname, "libevent_openssl-2.1.so.7");

	return cw_library_load(soname, symbols, error);
}
