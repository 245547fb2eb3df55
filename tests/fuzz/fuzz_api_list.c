/* The input is a list from the API server. It must read the same in pieces as it does whole. */
#include "fuzz.h"

#include <event2/buffer.h>

#include "kube/api/text.h"

void fuzz_one(char *input, size_t size)
{
	CW_AUTO(cw_evbuffer_free) struct evbuffer *body = evbuffer_new();
	json_auto_t *whole = NULL, *in_pieces = NULL;

	REQUIRE(evbuffer_add(body, input, size) == 0);
	whole = cw_api_parse(body, size);
	REQUIRE(evbuffer_add(body, input, size) == 0);
	in_pieces = cw_api_parse_list(body, NULL);
	REQUIRE(!json_object_size(whole) || json_equal(whole, in_pieces));
}
