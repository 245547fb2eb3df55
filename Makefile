# `make help` lists the targets.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)
PYTHON ?= /usr/bin/python3
JOBS := $(shell nproc)

PACKAGES := libbpf hwloc libcgroup jansson yaml-0.1 libevent_core libevent_extra zlib libsystemd \
	libprotobuf-c libnghttp2 libevent_openssl openssl expat
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
# An update of a library can deprecate a function whose successor older versions lack.
WARNINGS += -Wno-error=deprecated-declarations
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
INCLUDES = -Iinclude -iquote agent
COMPILE = -std=gnu11 -D_GNU_SOURCE $(INCLUDES) -isystem $(BUILD)/bpf -isystem $(BUILD)/proto $(WARNINGS) \
	$(shell pkg-config --cflags $(PACKAGES))
COMPILE_BPF = -target bpf -mcpu=v3 $(INCLUDES) -idirafter $(SYSROOT)/usr/include/$(shell $(CC) -dumpmachine) \
	-Wall -Wextra -Werror -Wno-unused-parameter
LIBS = -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -lhttp_parser -lm -pthread

SOURCES := $(filter-out agent/gate/main.c,$(wildcard agent/*/*.c agent/*/*/*.c))
LIBRARY_SOURCES := $(filter-out agent/cli/main.c,$(SOURCES))
SKELETON := $(BUILD)/bpf/warden.skel.h
PROTOBUF := $(BUILD)/proto/nri.pb-c $(BUILD)/proto/kubelet.pb-c
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o) $(PROTOBUF:=.o)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*/test_*.c tests/unit/*/*/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/unit/support/*.c))
SYSTEM_HELPERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/system/*.c))
GATE := $(BUILD)/cpuwarden-gate
ASAN_PROGRAM := $(BUILD)/asan/cpuwarden
OTHER_LAYOUT := $(BUILD)/other-layout
C_SOURCES := $(shell find agent bpf tests tools -name '*.c')
C_HEADERS := $(shell find agent bpf include tests tools -name '*.h')

PYTEST := $(PYTHON) -B -m pytest -p no:cacheprovider -q -ra
SELECT := $(if $(ONLY),-k '$(ONLY)')
# How many of the system and service tests to run.
SCOPE := $(if $(FULL)$(ONLY),full,quick)
$(if $(filter quick ci full,$(SCOPE)),,$(error SCOPE is quick, ci or full, not '$(SCOPE)'))
python_support = $(filter-out $(1)/test_%,$(wildcard $(1)/*.py))

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all help clean image demo test test-all test-programs test-unit test-cli test-system \
	test-cluster test-cluster-short lint lint-format lint-layers lint-scripts

all: $(BUILD)/cpuwarden $(GATE) ## Build the programs

$(BUILD)/cpuwarden: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/libcpuwarden.a: $(filter-out %/cli/main.o,$(OBJECTS))
	$(RM) $@
	$(AR) rcs $@ $^

# It runs on the host, which may have none of our libraries. It gets only the functions that it
# calls. Those look up no host by name, so the warning about libevent's getaddrinfo() is void.
$(GATE): $(BUILD)/obj/agent/gate/main.o $(BUILD)/libcpuwarden.a
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -s -Wl,--gc-sections,--no-warnings -o $@ $^ \
		$(shell pkg-config --static --libs libevent_core jansson libprotobuf-c)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) -ffunction-sections -fdata-sections $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/asan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) -Itests/unit $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(COMPILE_BPF) -O2 -g -MMD -MP -c -o $@ $<

# Linking drops the DWARF that BTF was made from.
$(BUILD)/bpf/warden.o: $(BUILD)/bpf/warden.bpf.o
	$(BPFTOOL) gen object $@ $^

$(SKELETON): $(BUILD)/bpf/warden.o
	$(BPFTOOL) gen skeleton $< name warden >$@

$(BUILD)/obj/agent/kernel/bpf.o $(BUILD)/asan/agent/kernel/bpf.o: $(SKELETON)

vpath %.proto agent/kube/nri agent/kube/grpc

$(BUILD)/proto/%.pb-c.c $(BUILD)/proto/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/proto/%.pb-c.o: $(BUILD)/proto/%.pb-c.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# Generated headers count as the system's, and so are in no list of dependencies.
PROTOBUF_USERS := $(filter agent/kube/% tests/unit/kube/% tests/fuzz/%,$(C_SOURCES))
$(foreach flavour,obj asan,$(PROTOBUF_USERS:%.c=$(BUILD)/$(flavour)/%.o)): $(PROTOBUF:=.h)

$(BUILD)/asan/libcpuwarden.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/asan/%.o) $(PROTOBUF:=.o)
	$(RM) $@
	$(AR) rcs $@ $^

# The sanitizers' runtimes are linked in, as the guests have none.
$(ASAN_PROGRAM): $(SOURCES:%.c=$(BUILD)/asan/%.o) $(PROTOBUF:=.o)
	$(CC) $(SANITIZE) -static-libasan -static-libubsan -o $@ $^ $(LIBS)
	ln -sf ../$(notdir $(GATE)) $(@D)

$(BUILD)/tests/unit/%: $(BUILD)/asan/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/asan/libcpuwarden.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(LIBS) -lcmocka

# Programs that tests start.
$(BUILD)/tests/system/%: tests/system/%.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CFLAGS) -o $@ $< -Wl,--as-needed -luring -pthread

# The agent with another layout of its maps, for a test to upgrade from.
$(OTHER_LAYOUT)/cpuwarden: $(BUILD)/cpuwarden
	@mkdir -p $(@D)/include/cpuwarden
	sed -e 's/\(define CW_ABI_VERSION\).*/\1 0/' -e 's/__u64 request_reported;/& __u64 more[2];/' \
		-e '/sizeof(struct cw_task_entry)/d' include/cpuwarden/abi.h >$(@D)/include/cpuwarden/abi.h
	$(MAKE) BUILD=$(@D) INCLUDES='-I$(@D)/include $(INCLUDES)' CFLAGS=-O0 $@

image: $(BUILD)/cpuwarden $(GATE) ## Make the container image, build/cpuwarden-image.tar
	tools/image $< $(BUILD)/cpuwarden-image.tar

# Targets such as these install what they need first, so the build is left to a second make.
demo: ## Watch the agent repair three faults and explain a stall, on this machine (root)
	tools/setup demo
	$(MAKE) -s -j$(JOBS) all
	tools/demo $(BUILD)/cpuwarden

test: ## Run the unit, command-line and main system tests (root); FULL=1 runs all system tests
	tools/setup test
	$(MAKE) -s -j$(JOBS) test-programs
	$(MAKE) test-unit test-cli test-system
	tests/host-realtime $(BUILD)/cpuwarden

# One make for each, so that a failure stops no other suite and -j cannot mix them.
ALL_SUITES := lint fuzz test test-tsan test-monitoring test-chart test-fleet test-package test-services \
	test-lived-in test-cluster test-platforms test-kernel-latest test-kernel-rt test-tuned \
	test-arm64 test-debian13 soak bench

test-all: ## Run every check and suite in full, which takes hours (root)
	@failed=; for suite in $(ALL_SUITES); do $(MAKE) $$suite FULL=1 || failed="$$failed $$suite"; done; \
	test -z "$$failed" || { echo "test-all: failed:$$failed" >&2; exit 1; }

test-unit: $(UNIT_TESTS)
	@failed=0; for program in $^; do echo $$program; $$program || failed=1; done; exit $$failed

test-cli: all
	CPUWARDEN=$(BUILD)/cpuwarden $(PYTEST) tests/cli

# in_guest VM-OPTIONS,PYTEST-OPTIONS,ENVIRONMENT. Status 5 says that ONLY= has left nothing for this guest.
in_guest = tools/vm $(1) -- env BUILD=$(BUILD) $(3) $(PYTEST) tests/system $(2) $(SELECT) \
	$(if $(ONLY),|| test $$? = 5)

# The guests of each SCOPE, and what they need beside the program. docs/dev/testing.md has a table.
quick_needs :=
define quick_guests
$(call in_guest,--kernel 6.12 --cgroup v2,-k 'smoke or test_repair.py or test_escapes.py or test_pins.py')
$(call in_guest,--kernel 6.1 --cgroup v1,-m smoke)
endef

REPAIRS_AND_PINS := smoke or test_repair.py or test_escapes.py or test_pins.py and core
ci_needs := $(OTHER_LAYOUT)/cpuwarden $(ASAN_PROGRAM) released
define ci_guests
$(call in_guest,--kernel 6.12 --cgroup v2,-k '$(REPAIRS_AND_PINS) or test_released_handover.py and core',SANITIZED=1)
$(call in_guest,--kernel 6.12 --cgroup v2,-m 'memory or not (smoke or core or slow)')
$(call in_guest,--kernel 6.1 --cgroup v1,-m 'not once' -k '$(REPAIRS_AND_PINS)')
$(call in_guest,--kernel 6.1 --cgroup hybrid,-m smoke)
$(call in_guest,--kernel latest --append isolcpus=7,-m 'latest and not slow',SANITIZED=1)
endef

full_needs := $(ci_needs)
define full_guests
$(call in_guest,--kernel 6.12 --cgroup v2 --timeout 3600,,SANITIZED=1)
$(call in_guest,--kernel 6.12 --cgroup v2,-m 'smoke or memory')
$(call in_guest,--kernel 6.1 --cgroup v1,-m 'not once')
$(call in_guest,--kernel 6.1 --cgroup hybrid,-m smoke)
$(call in_guest,--kernel latest --append isolcpus=7,-m latest,SANITIZED=1)
endef

test-programs: all $(UNIT_TESTS) $(SYSTEM_HELPERS) $($(SCOPE)_needs)

test-system: all $(SYSTEM_HELPERS) $($(SCOPE)_needs)
	$($(SCOPE)_guests)

RUNTIMES ?= runc crun

test-cluster: ## Run the slow tests, with kubelet and containerd (root); takes ONLY=, RUNTIMES=, CRIO=
	tools/setup cluster
	$(MAKE) -s -j$(JOBS) image released-image $(SYSTEM_HELPERS)
	markers='$(CLUSTER_TESTS)'; for runtime in $(RUNTIMES); do \
		tools/cluster --runtime $$runtime $(if $(CRIO),--cri-o $(CRIO)) --timeout 5400 -- \
			env BUILD=$(BUILD) PYTHONPATH=tests/system $(PYTEST) -vv tests/cluster -m "$$markers" $(SELECT) || exit; \
		markers='not once'; \
	done

test-cluster-short: ## Run the few of those that CI has time for, at least one for each step (root)
	$(MAKE) test-cluster CLUSTER_TESTS=short RUNTIMES=runc

lint: ## Check format, lint and types
	tools/setup lint
	$(MAKE) -s -j$(JOBS) all
	$(MAKE) -s -j$(JOBS) -k lint-format lint-layers lint-scripts $(C_SOURCES:%=$(BUILD)/tidy/%)

lint-format:
	clang-format --dry-run -Werror $(C_SOURCES) $(C_HEADERS)

lint-layers: $(OBJECTS) $(GATE)
	tools/check-layers $(BUILD)

lint-scripts:
	shellcheck -x $$(grep -rlE '^(#!.*sh$$|# shellcheck shell)' .ci tools tests/host-realtime tests/tuned)
	$(PYTHON) -m flake8 --max-line-length 100 tests
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(call python_support,tests/system)
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(call python_support,tests/cluster)
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy tests/cli/stand_in.py tests/cli/terminal.py

$(BUILD)/tidy/%.c: %.c $(C_HEADERS) .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(if $(filter %.bpf.c,$<),$(COMPILE_BPF),$(COMPILE) -Itests/unit) \
		>$@ 2>&1 || { cat $@; exit 1; }

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile mk/*.mk | expand -t 16

clean: ## Remove what was built
	$(RM) -r $(BUILD)

include $(wildcard mk/*.mk)
-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)
