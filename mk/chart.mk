# The Helm chart in deploy/helm, and what it adds to kubectl.

.PHONY: test-chart test-fleet

test-chart: ## Render the chart, and compare it with the kustomize overlays (root)
	tools/setup chart
	$(MAKE) -s -j$(JOBS) all
	programs=$$(tools/guest/image control-plane) && PATH=$$programs:$$PATH \
		CPUWARDEN=$(BUILD)/cpuwarden $(PYTEST) tests/chart $(SELECT)

test-fleet: ## Test CPUNodes and the kubectl plugin against a real API server (root)
	tools/setup chart cluster
	tools/cluster --no-guest -- $(PYTEST) tests/fleet $(SELECT)
