# The fuzz targets, tests/fuzz/fuzz_NAME.c. They need clang, so they have objects of their own.

FUZZ := $(BUILD)/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_CHOSEN := $(or $(ONLY),$(FUZZ_NAMES))
FUZZ_UNREACHED := $(addprefix agent/,allocate enforce shield report daemon cli)
FUZZ_SOURCES := $(filter-out $(FUZZ_UNREACHED:=/%),$(SOURCES)) \
	agent/daemon/checkpoint.c $(wildcard agent/daemon/control_*.c) tests/fuzz/fuzz.c

# Addresses differ from run to run, so a repeatable run must not be steered by them: not by the
# depth of the stack, and not by the operands of comparisons.
FUZZ_COVERAGE := -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth
FUZZ_RUNS = 30000
FUZZ_SHORT = -seed=1 -runs=$(FUZZ_RUNS) -use_cmp=0 -reload=0
FUZZ_LENGTH = $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),$(FUZZ_SHORT))
# Only long runs keep what they learn.
FUZZ_CORPUS = $(FUZZ)/$(if $(FUZZ_SECONDS),corpus,short)/$*

$(addprefix fuzz-,cpuset quantity selector cgroup_name): FUZZ_RUNS = 100000

.PHONY: fuzz

fuzz: ## Fuzz the parsers (root): repeatably, or each for FUZZ_SECONDS=N; ONLY=NAME picks one
	tools/setup test
	$(MAKE) -s -j$(JOBS) $(FUZZ_CHOSEN:%=$(FUZZ)/fuzz_%)
	$(MAKE) -s -k $(FUZZ_CHOSEN:%=fuzz-%)

fuzz-%: $(FUZZ)/fuzz_%
	$(RM) -r $(FUZZ)/short/$*
	mkdir -p $(FUZZ_CORPUS)
	$< $(FUZZ_LENGTH) -max_len=4096 -timeout=60 -close_fd_mask=2 -dict=tests/fuzz/words.dict \
		-artifact_prefix=$(FUZZ)/$*- $(FUZZ_CORPUS) tests/fuzz/seeds/$* 2>$(FUZZ)/$*.log || \
		{ grep -v '^#[0-9]' $(FUZZ)/$*.log; exit 1; }
	sed -n 's/^#\([0-9]*\).DONE *cov: \([0-9]*\).*/fuzz $*: \1 inputs, \2 edges/p' $(FUZZ)/$*.log

$(FUZZ)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(COMPILE) $(SANITIZE) $(FUZZ_COVERAGE) -MMD -MP -c -o $@ $<

$(PROTOBUF_USERS:%.c=$(FUZZ)/obj/%.o): $(PROTOBUF:=.h)
$(FUZZ)/obj/agent/kernel/bpf.o: $(SKELETON)

$(FUZZ)/libcpuwarden.a: $(FUZZ_SOURCES:%.c=$(FUZZ)/obj/%.o) $(PROTOBUF:=.o)
	$(RM) $@
	$(AR) rcs $@ $^

# With 32 bits of address randomisation, a PIE can land on the heap of clang 14's ASan.
$(FUZZ)/fuzz_%: $(FUZZ)/obj/tests/fuzz/fuzz_%.o $(FUZZ)/libcpuwarden.a
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -no-pie -o $@ $^ $(LIBS)
