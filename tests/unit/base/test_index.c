#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/index.h"

struct item {
	TAILQ_ENTRY(item) link;
	uint64_t key;
};

#define find(index, value) cw_index_find(index, value, struct item, key)

static void test_keys_keep_all_their_bits(CW_UNUSED void **state)
{
	struct item items[] = {
		{ .key = 0 },
		{ .key = 1 },
		{ .key = UINT64_C(1) << 32 },
		{ .key = UINT64_C(1) << 63 },
		{ .key = UINT64_MAX },
	};
	struct cw_index index = { 0 };

	for (size_t i = 0; i < CW_ARRAY_SIZE(items); i++)
		assert_int_equal(cw_index_add(&index, &items[i].key), 0);
	assert_null(find(&index, 2));
	for (size_t i = 0; i < CW_ARRAY_SIZE(items); i++) {
		assert_ptr_equal(find(&index, items[i].key), &items[i]);
		cw_index_remove(&index, &items[i].key);
		assert_null(find(&index, items[i].key));
	}
	assert_null(index.root);
}

/* Destructors remove an object without knowing whether it was ever added. */
static void test_a_rival_for_a_key_displaces_nothing(CW_UNUSED void **state)
{
	struct item first = { .key = 7 }, rival = { .key = 7 };
	struct cw_index index = { 0 };

	cw_index_remove(&index, &rival.key);
	assert_int_equal(cw_index_add(&index, &first.key), 0);
	assert_int_equal(cw_index_add(&index, &rival.key), -EEXIST);
	cw_index_remove(&index, &rival.key);
	assert_ptr_equal(find(&index, 7), &first);
	cw_index_remove(&index, &first.key);
}

static void test_a_list_can_be_freed_as_it_is_walked(CW_UNUSED void **state)
{
	TAILQ_HEAD(, item) list = TAILQ_HEAD_INITIALIZER(list);

	for (int i = 0; i < 3; i++) {
		struct item *item = calloc(1, sizeof(*item));

		TAILQ_INSERT_TAIL(&list, item, link);
	}
	cw_tailq_foreach_safe(item, &list, link) {
		TAILQ_REMOVE(&list, item, link);
		free(item);
	}
	assert_true(TAILQ_EMPTY(&list));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_keys_keep_all_their_bits),
		cmocka_unit_test(test_a_rival_for_a_key_displaces_nothing),
		cmocka_unit_test(test_a_list_can_be_freed_as_it_is_walked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
