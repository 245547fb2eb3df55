# The generated parts of docs/reference.

SAMPLE_METRICS := $(BUILD)/sample-metrics
GENERATE_REFERENCE = $(PYTHON) -B tools/reference/generate.py

.PHONY: reference lint-reference

reference: $(BUILD)/cpuwarden $(SAMPLE_METRICS) ## Write docs/reference from --help, the metrics and the chart
	$(GENERATE_REFERENCE) $(BUILD)

$(SAMPLE_METRICS): $(BUILD)/obj/tools/reference/sample_metrics.o $(BUILD)/libcpuwarden.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

# tests/cli/test_docs.py fails if a page is stale.
test-cli test-programs: $(SAMPLE_METRICS)

lint-scripts: lint-reference

lint-reference:
	$(PYTHON) -m flake8 --max-line-length 100 tools/reference
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy tools/reference/generate.py
