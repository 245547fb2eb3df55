#include "kube/grpc/http2.h"

#define SYMBOL(function) CW_LIBRARY_SYMBOL(cw_http2, function)

struct cw_http2 cw_http2;

int cw_http2_load(struct cw_error *error)
{
	static const struct cw_library_symbol symbols[] = { CW_HTTP2_FUNCTIONS(SYMBOL){ 0 } };
	CW_SONAME(soname, "libnghttp2.so.14");

	return cw_library_load(soname, symbols, error);
}
