# The agent's three threads under ThreadSanitizer, which cannot share a program with ASan.

TSAN := $(BUILD)/tsan
TSAN_TESTS := smoke or test_mixture or test_file_is_followed or test_a_cgroup_gets_all

.PHONY: test-tsan

test-tsan: ## Look for data races in some system tests (root); ONLY=NAME picks other tests
	tools/setup test
	$(MAKE) -s -j$(JOBS) $(SYSTEM_HELPERS)
	$(MAKE) -s -j$(JOBS) BUILD=$(TSAN) CFLAGS='-O1 -g -fsanitize=thread' LDFLAGS=-static-libtsan \
		$(TSAN)/cpuwarden
	ln -sfn ../tests $(TSAN)/tests
	tools/vm -- env BUILD=$(TSAN) $(PYTEST) tests/system -k '$(or $(ONLY),$(TSAN_TESTS))'
