# The benchmarks. docs/performance.md gives the method.

BENCH_SOURCE := tools/bench/programs
BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,admit load orphans pingpong policy probe repair spinner threads)
PROBE_SKELETON := $(BUILD)/bpf/probe.skel.h

# By its hash, since a branch moves on.
against_commit = $(or $(shell git rev-parse --verify --quiet '$(AGAINST)^{commit}'), \
	$(error AGAINST=$(AGAINST) is no commit of this checkout))
against_build = $(if $(AGAINST),$(BUILD)/commits/$(strip $(against_commit)))

.PHONY: bench bench-guest bench-cluster bench-programs lint-bench

bench: ## Measure the agent on this machine (root); takes ONLY=NAME and AGAINST=COMMIT
	tools/setup bench
	$(MAKE) -s -j$(JOBS) bench-programs $(against_build:%=%/cpuwarden)
	PYTHON=$(PYTHON) tools/bench/run $(against_build:%=--against=%) $(BUILD) $(BUILD)/bench.json \
		$(ONLY)

bench-guest: ## Count an admission's writes on cgroup v2, and compare with tuned, in guests (root)
	tools/setup test
	$(MAKE) -s -j$(JOBS) bench-programs
	tools/vm --cpus 4 -- tools/bench/run $(BUILD) $(BUILD)/bench-guest.json writes
	tools/vm --cpus 4 --lived-in -- tools/bench/run $(BUILD) $(BUILD)/bench-tuned.json tuned

bench-cluster: ## Measure an idle agent that talks to a real API server (root)
	tools/setup bench cluster
	$(MAKE) -s -j$(JOBS) bench-programs
	tools/cluster --no-guest -- tools/bench/run $(BUILD) $(BUILD)/bench-cluster.json cluster

bench-programs: all $(BENCH_PROGRAMS)

$(BUILD)/bench/%: $(BUILD)/obj/$(BENCH_SOURCE)/%.o $(BUILD)/obj/$(BENCH_SOURCE)/support.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/bench/policy: $(BUILD)/obj/libcpuwarden.a

$(BUILD)/obj/libcpuwarden.a: $(filter-out %/main.o,$(OBJECTS))
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/bpf/probe.bpf.o: $(BENCH_SOURCE)/probe.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(COMPILE_BPF) -O2 -g -MMD -MP -c -o $@ $<

$(PROBE_SKELETON): $(BUILD)/bpf/probe.bpf.o
	$(BPFTOOL) gen skeleton $< name probe >$@

$(foreach user,probe repair,$(BUILD)/obj/$(BENCH_SOURCE)/$(user).o \
	$(BUILD)/tidy/$(BENCH_SOURCE)/$(user).c): $(PROBE_SKELETON)

lint-scripts: lint-bench

lint-bench:
	$(PYTHON) -m flake8 --max-line-length 100 tools/bench
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy tools/bench/*.py
