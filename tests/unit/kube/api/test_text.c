#include "support/scratch.h"

#include <event2/buffer.h>

#include "base/cleanup.h"
#include "kube/api/text.h"

static json_t *keep_name(const json_t *item)
{
	return json_pack("{sO*}", "name", json_object_get(item, "name"));
}

static void test_a_list_is_trimmed_item_by_item(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "{'items':[{'name':'a','x':[1]},{'name':'],'}],'kind':'L'}",
		  "{'items':[{'name':'a'},{'name':'],'}],'kind':'L'}" },
		{ " {\n'n' : 1 , 'items' : [ { } , { } ] }\n", "{'n':1,'items':[{},{}]}" },
		{ "{'a':{'items':[{'x':1}]},'b':[{'x':2}],'items':[]}",
		  "{'a':{'items':[{'x':1}]},'b':[{'x':2}],'items':[]}" },
		{ "{'items':null}", "{'items':null}" },
		{ "{'items':[{'name':'é\\u0000'},{}]}", "{'items':[{'name':'é\uFFFD'},{}]}" },
		{ "", "no list" },
		{ "[]", "no list" },
		{ "{1:2}", "no list" },
		{ "{'items':[{},]}", "no list" },
		{ "{'items':[{}{}]}", "no list" },
		{ "{'items':[{}", "no list" },
		{ "{'items':[{}]", "no list" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO(cw_evbuffer_free) struct evbuffer *body = evbuffer_new();
		json_auto_t *list = NULL;
		CW_AUTO_FREE char *text = NULL;

		for (const char *at = rows[i][0]; *at; at++)
			evbuffer_add(body, *at == '\'' ? "\"" : at, 1);
		list = cw_api_parse_list(body, keep_name);
		text = json_dumps(list, JSON_COMPACT);
		for (char *quote; text && (quote = strchr(text, '"'));)
			*quote = '\'';
		assert_string_equal(text ?: "no list", rows[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_a_list_is_trimmed_item_by_item) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
