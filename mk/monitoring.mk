# The alert rules and the dashboard, in deploy/monitoring.

.PHONY: test-monitoring lint-monitoring

test-monitoring: ## Test the alerts and the dashboard, with Prometheus scraping the agent (root)
	tools/setup monitoring
	$(MAKE) -s -j$(JOBS) all
	CPUWARDEN=$(BUILD)/cpuwarden $(PYTEST) tests/monitoring $(SELECT)

lint-scripts: lint-monitoring

lint-monitoring:
	shellcheck -x tests/monitoring/scene
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(call python_support,tests/monitoring)
