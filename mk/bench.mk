# The benchmarks.

BENCHMARKS := $(patsubst tools/%.c,$(BUILD)/%,$(wildcard tools/bench/*.c))

.PHONY: bench

bench: ## Measure repair and admission on this machine (root)
	tools/setup demo
	$(MAKE) -s -j$(JOBS) all $(BENCHMARKS)
	tools/bench/run $(BUILD)

$(BUILD)/bench/%: $(BUILD)/obj/tools/bench/%.o $(BUILD)/obj/libcpuwarden.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/libcpuwarden.a: $(filter-out %/main.o,$(OBJECTS))
	$(RM) $@
	$(AR) rcs $@ $^
