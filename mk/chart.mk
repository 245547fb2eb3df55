# The Helm chart, in deploy/helm.

.PHONY: test-chart

test-chart: ## Render the chart, and compare it with the kustomize overlays (root)
	tools/setup chart
	$(MAKE) -s -j$(JOBS) all
	programs=$$(tools/guest/image control-plane) && PATH=$$programs:$$PATH \
		CPUWARDEN=$(BUILD)/cpuwarden $(PYTEST) tests/chart $(SELECT)
