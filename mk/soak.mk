# The tests of faults, with their full counts.

PERCENT ?= 100
SOAK_TESTS := $(patsubst %,tests/system/test_%.py,checkpoint crash mixture overload pin_mixture stalls)

.PHONY: soak

soak: ## Crash, flood and stall the agent at length (root); takes PERCENT=, SEED= and ONLY=
	tools/setup test
	$(MAKE) -s -j$(JOBS) all $(SYSTEM_HELPERS)
	seed=$(or $(SEED),$$(shuf -i 1-999999 -n 1)) && echo SEED=$$seed && \
	tools/vm --timeout 14400 -- env BUILD=$(BUILD) SOAK_PERCENT=$(PERCENT) SEED=$$seed \
		$(PYTEST) -vv --durations=5 $(SOAK_TESTS) $(SELECT)
