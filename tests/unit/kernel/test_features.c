#include "support/scratch.h"

#include <bpf/btf.h>

#include "base/cleanup.h"
#include "kernel/features.h"

static void test_only_a_lock_that_holds_a_mutex_can_sleep(CW_UNUSED void **state)
{
	static const struct {
		const char *lock, *member;
		bool can_sleep;
	} rows[] = {
		{ "spinlock", "lock", true },          /* PREEMPT_RT */
		{ "spinlock", "", false },             /* any other: a union */
		{ "raw_spinlock", "raw_lock", false }, /* with the fix */
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct btf *btf = btf__new_empty();
		int inner = btf__add_struct(btf, "inner", 4);
		int lock = btf__add_struct(btf, rows[i].lock, 4);

		assert_int_equal(btf__add_field(btf, rows[i].member, inner, 0, 0), 0);
		assert_false(cw_btf_has_sleeping_rings(btf));
		lock = btf__add_typedef(btf, "lock_t", lock);
		assert_true(btf__add_struct(btf, "bpf_ringbuf", 4) > 0);
		assert_int_equal(btf__add_field(btf, "spinlock", lock, 0, 0), 0);
		assert_int_equal(cw_btf_has_sleeping_rings(btf), rows[i].can_sleep);
		btf__free(btf);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_a_lock_that_holds_a_mutex_can_sleep),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
