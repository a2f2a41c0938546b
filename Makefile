# Every target installs what it needs. See docs/testing.md.

PYTHON ?= python3
WORKERS ?= 4
# Further arguments for pytest, such as PYTEST_ARGS='-k checksum'.
PYTEST_ARGS ?=

# What `make test` leaves to `make test-all`, besides the tests marked slow: each module's own scenario.
SLOW_SCENARIOS := $(basename $(notdir $(wildcard plugins/modules/*.py)))
SLOW_IMAGES := horovod hub
ROOT_SCENARIOS := gpu_host_info gpu_node gpu_runtime

ALL_SCENARIOS := $(notdir $(patsubst %/,%,$(dir $(wildcard extensions/molecule/*/molecule.yml))))
# A cluster that needs a node's image builds it.
ALL_IMAGES := $(filter-out kind-node,$(notdir $(wildcard tools/cluster/recipes/*)))
# Expanded late, since starting the local cluster installs debootstrap.
IMPOSSIBLE_SCENARIOS = $(shell [ "$$(id -u)" = 0 ] && command -v debootstrap >/dev/null || echo $(ROOT_SCENARIOS))
SCENARIOS ?= $(filter-out $(IMPOSSIBLE_SCENARIOS) $(LEFT_OUT),$(ALL_SCENARIOS))
IMAGES := $(if $(SLOW),$(ALL_IMAGES),$(filter-out $(SLOW_IMAGES),$(ALL_IMAGES)))
QUICK := $(if $(SLOW),,and not slow)

TYPED := plugins demo tools
TRAINERS := $(sort $(dir $(wildcard playbooks/files/*/*.py examples/*/*/*.py)))

WITH_TOOLS := . .sandbox/tools &&
WITH_CLUSTER := . .sandbox/env &&
# Also after a failure, or the next `make test` would take over a cluster that is not meant for it.
THEN_DOWN := trap '$(MAKE) cluster-down' EXIT; trap 'exit 130' HUP INT TERM;
# Status 5 means that PYTEST_ARGS left one of a target's two runs without a test.
ALLOW_EMPTY := $(if $(PYTEST_ARGS),|| [ $$? -eq 5 ])
# Runs the scenarios $(1), $(2) at a time. Those for GPUs add nodes or share a throw-away root, so they take turns.
MOLECULE = $(if $(1),$(WITH_CLUSTER) molecule test --workers=$(2) $(addprefix --scenario-name=,$(1)))

.NOTPARALLEL:
.PHONY: help tools cluster cluster-down crds test-images demo lint unit integration molecule test test-all \
	test-nodes test-kind test-live test-engines test-versions bench docs manifests build

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

tools:
	@$(PYTHON) -m tools.cluster tools

cluster: ## Start the test cluster (CLUSTER=kind or local, NODES=3) and write .sandbox/env
	@$(PYTHON) -m tools.cluster up

cluster-down: ## Remove the test cluster
	@$(PYTHON) -m tools.cluster down

crds: ## Download the operators' CRDs for the tests of the operator backend
	@$(PYTHON) -m tools.cluster crds

test-images: cluster
	@$(PYTHON) -m tools.cluster image $(IMAGES) >/dev/null

demo: cluster ## Train on pets on the test cluster (DEMO=finetune; PETS_DATA=FOLDER or official)
	@demo/run "$$PETS_DATA"

lint: tools ## Check style, types, module documentation and the generated reference
	$(WITH_TOOLS) ruff check . && ruff format --check .
	$(WITH_TOOLS) mypy $(TYPED)
	$(WITH_TOOLS) for trainer in $(TRAINERS); do MYPYPATH=$$trainer mypy $$trainer || exit; done
	$(WITH_TOOLS) ansible-lint
	$(WITH_TOOLS) python -m tools.validate_modules
	$(WITH_TOOLS) python -m tools.reference --check
	$(WITH_TOOLS) python -m tools.lint_workflows

unit: tools ## Run the tests that need no cluster
	$(WITH_TOOLS) pytest tests/unit tests/release -n auto --maxprocesses $(WORKERS) --dist loadgroup \
		-m "not disruptive $(QUICK)" $(PYTEST_ARGS)

integration: test-images ## Run the tests that need the cluster
	$(WITH_CLUSTER) pytest tests/integration -n $(WORKERS) --dist loadgroup \
		-m "not disruptive and not nodes and not live $(QUICK)" $(PYTEST_ARGS) $(ALLOW_EMPTY)
	$(WITH_CLUSTER) pytest tests/integration -m "disruptive $(QUICK)" $(PYTEST_ARGS) $(ALLOW_EMPTY)

molecule: test-images ## Run the molecule scenarios (SCENARIOS='NAME ...')
	$(if $(IMPOSSIBLE_SCENARIOS),@echo "Left out for want of root and debootstrap: $(IMPOSSIBLE_SCENARIOS)")
	$(call MOLECULE,$(filter-out gpu_%,$(SCENARIOS)),$(WORKERS))
	$(call MOLECULE,$(filter gpu_%,$(SCENARIOS)),1)

test: LEFT_OUT := $(if $(SLOW),,$(SLOW_SCENARIOS))
test: lint cluster unit integration molecule ## Run all of the above but the slow tests

test-all: ## Run everything, slow tests, several nodes and kind included
	$(MAKE) test SLOW=1
	$(MAKE) test-nodes
	$(MAKE) test-kind
	$(MAKE) test-versions
	$(MAKE) test-engines

test-nodes: ## Run the tests that drain and lose nodes, on a fresh cluster of three (replaces a running one)
	$(MAKE) cluster-down
	$(THEN_DOWN) $(MAKE) test-images NODES=3 SLOW= && $(WITH_CLUSTER) \
		{ pytest tests/integration -m "nodes and calm" -n 8 --dist loadgroup $(PYTEST_ARGS) $(ALLOW_EMPTY); } && \
		{ pytest tests/integration -m "nodes and not calm" $(PYTEST_ARGS) $(ALLOW_EMPTY); }

test-kind: ## Run the molecule scenarios and test-nodes on kind (replaces a running cluster)
	$(MAKE) cluster-down
	$(THEN_DOWN) $(MAKE) molecule CLUSTER=kind SLOW=
	$(MAKE) test-nodes CLUSTER=kind

test-live: cluster ## Test under whichever of Kueue, JobSet and the operators the test cluster runs
	$(WITH_CLUSTER) pytest tests/integration/live -n $(WORKERS) $(PYTEST_ARGS)

test-engines: cluster ## Run the image tests on each container engine (ENGINES='NAME ...')
	$(WITH_CLUSTER) python -m tools.engines $(ENGINES) -- $(PYTEST_ARGS)

test-versions: cluster ## Run the core tests on the oldest and the newest ansible-core
	$(WITH_CLUSTER) python -m tools.versions $(VERSIONS)

bench: cluster ## Measure speed beside the peers
	$(WITH_CLUSTER) python -m tools.benchmarks $(BENCH_ARGS)

docs: tools ## Generate docs/reference/ from the modules and roles
	$(WITH_TOOLS) python -m tools.reference

manifests: tools ## Record anew what the job modules write, after changing that on purpose
	$(WITH_TOOLS) python -m tools.manifests

build: tools ## Build the package into dist/
	$(WITH_TOOLS) ansible-galaxy collection build --force --output-path dist
