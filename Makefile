# `make help` lists the targets.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)
PYTHON ?= /usr/bin/python3
JOBS := $(shell nproc)

PACKAGES := libbpf hwloc libcgroup jansson yaml-0.1 libevent_core libevent_extra zlib \
	libprotobuf-c libevent_openssl openssl
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
COMPILE = -std=gnu11 -D_GNU_SOURCE -Iinclude -isystem $(BUILD)/bpf -isystem $(BUILD)/proto $(WARNINGS) \
	$(shell pkg-config --cflags $(PACKAGES))
COMPILE_BPF = -target bpf -mcpu=v3 -Iinclude -idirafter /usr/include/$(shell $(CC) -dumpmachine) \
	-Wall -Wextra -Werror -Wno-unused-parameter
LIBS = -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -lm -pthread

SOURCES := $(wildcard agent/*/*.c)
LIBRARY_SOURCES := $(filter-out agent/cli/main.c,$(SOURCES))
SKELETON := $(BUILD)/bpf/warden.skel.h
PROTOBUF := $(BUILD)/proto/nri.pb-c
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/unit/support/*.c))

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean

all: $(BUILD)/cpuwarden ## Build the program

$(BUILD)/cpuwarden: $(SOURCES:%.c=$(BUILD)/obj/%.o) $(PROTOBUF).o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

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

$(BUILD)/obj/agent/node/bpf.o $(BUILD)/asan/agent/node/bpf.o: $(SKELETON)

$(PROTOBUF).c $(PROTOBUF).h &: agent/node/nri.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(PROTOBUF).o: $(PROTOBUF).c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(foreach flavour,obj asan,$(patsubst %.c,$(BUILD)/$(flavour)/%.o,$(wildcard agent/node/nri*.c))): \
	$(PROTOBUF).h

$(BUILD)/asan/libcpuwarden.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/asan/%.o) $(PROTOBUF).o
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/asan/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/asan/libcpuwarden.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(LIBS) -lcmocka

clean: ## Remove what was built
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
