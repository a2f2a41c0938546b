# Every target installs what it needs. See docs/testing.md.

PYTHON ?= python3
WORKERS ?= 8
# Further arguments for pytest, such as PYTEST_ARGS='-k checksum'.
PYTEST_ARGS ?=

# `make test-all` runs these in turn, and each can be run alone.
PARTS := test test-slow test-versions test-engines test-nodes test-kind

# What `make test` leaves to the other parts, besides the tests marked slow.
MODULE_SCENARIOS := $(basename $(notdir $(wildcard plugins/modules/*.py)))
SLOW_IMAGES := horovod hub
ROOT_SCENARIOS := gpu_host_info gpu_node gpu_runtime

ALL_SCENARIOS := $(notdir $(patsubst %/,%,$(dir $(wildcard extensions/molecule/*/molecule.yml))))
# A cluster that needs a node's image builds it.
ALL_IMAGES := $(filter-out kind-node,$(notdir $(wildcard tools/cluster/recipes/*)))
# Expanded late, since starting the local cluster installs debootstrap.
IMPOSSIBLE_SCENARIOS = $(shell [ "$$(id -u)" = 0 ] && command -v debootstrap >/dev/null || echo $(ROOT_SCENARIOS))
SCENARIOS ?= $(filter-out $(IMPOSSIBLE_SCENARIOS) $(LEFT_OUT),$(ALL_SCENARIOS))
IMAGES := $(if $(SLOW),$(ALL_IMAGES),$(filter-out $(SLOW_IMAGES),$(ALL_IMAGES)))
SPEED := $(if $(SLOW),$(if $(filter only,$(SLOW)),and slow),and not slow)

TYPED := plugins demo tools
TRAINERS := $(sort $(dir $(wildcard playbooks/files/*/*.py examples/*/*/*.py)))

WITH_TOOLS := . .sandbox/tools &&
WITH_CLUSTER := . .sandbox/env &&
# Also after a failure, or the next `make test` would take over a cluster that is not meant for it.
THEN_DOWN := trap '$(MAKE) cluster-down' EXIT; trap 'exit 130' HUP INT TERM;
# Status 5 means that the selection left one of a target's runs without a test.
ALLOW_EMPTY := $(if $(PYTEST_ARGS)$(filter only,$(SLOW)),|| [ $$? -eq 5 ])
# Runs the scenarios $(1), $(2) at a time.
MOLECULE = $(if $(strip $(1)),$(WITH_CLUSTER) molecule test --workers=$(2) $(addprefix --scenario-name=,$(1)))
# Runs the cluster's tests whose markers match $(1), $(2) at a time. $(3) may name a subfolder.
PYTEST = $(WITH_CLUSTER) pytest tests/integration$(3) -m "$(1)" -n $(2) --dist loadgroup $(PYTEST_ARGS) $(ALLOW_EMPTY)

.PHONY: help tools cluster cluster-down crds test-images demo lint unit integration molecule test-all $(PARTS) test-live \
	bench docs manifests scripts stored-state build .in-turn .disruptive .integration .lifecycle .gpu-scenarios .scenarios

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
	$(WITH_TOOLS) pytest tests/unit tests/simulation tests/release -n auto --maxprocesses $(WORKERS) --dist loadgroup \
		-m "not disruptive $(SPEED)" $(PYTEST_ARGS) $(ALLOW_EMPTY)

integration: test-images ## Run the tests that need the cluster
	$(MAKE) .integration
	$(MAKE) .disruptive

molecule: test-images ## Run the molecule scenarios (SCENARIOS='NAME ...')
	$(MAKE) .scenarios
	$(MAKE) .gpu-scenarios

# What takes turns on the cluster mostly waits, so the linters and the unit tests run beside it.
test: tools ## Run all of the above but the slow tests and the modules' own scenarios
	$(MAKE) --jobs=3 lint unit .in-turn LEFT_OUT="$(MODULE_SCENARIOS)"
	$(MAKE) --jobs=2 .integration .scenarios LEFT_OUT="$(MODULE_SCENARIOS)"

test-all: ## Run every part: test, and each test-* below but test-live
	@for part in $(PARTS); do \
		began=$$(date +%s); $(MAKE) $$part || { echo "$$part failed. The parts are: $(PARTS)"; exit 1; }; \
		echo "$$part passed in $$(($$(date +%s) - began)) s"; \
	done

# Starting and killing clusters mostly waits, so the unit tests run beside it.
test-slow: ## Run the tests that are marked slow, and those that start clusters of their own
	$(MAKE) test-images SLOW=only
	$(MAKE) --jobs=2 unit .lifecycle SLOW=only
	$(MAKE) .integration SLOW=only
	$(MAKE) .disruptive SLOW=only

test-nodes: ## Run the tests that drain and lose nodes, on a fresh cluster (replaces a running one)
	$(MAKE) cluster-down
	$(THEN_DOWN) $(MAKE) test-images NODES=$(or $(NODES),9) SLOW=1 && \
		{ $(call PYTEST,nodes and calm and not live,8); } && \
		{ $(call PYTEST,nodes and not calm and not disruptive and not live,3); } && \
		{ $(call PYTEST,nodes and disruptive,0); }

test-kind: ## Run every molecule scenario, and the tests of the cluster itself, on kind (replaces a running cluster)
	$(MAKE) cluster-down
	$(THEN_DOWN) $(MAKE) molecule CLUSTER=kind NODES=3 SLOW= && \
		{ $(call PYTEST,calm or not (nodes or disruptive),$(WORKERS),/cluster); } && \
		{ $(call PYTEST,(nodes or disruptive) and not calm and not lifecycle,0,/cluster); }

test-live: cluster ## Test under whichever of Kueue, JobSet and the operators the test cluster runs
	$(call PYTEST,not nodes,$(WORKERS),/live)
	$(call PYTEST,nodes,0,/live)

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

scripts: tools ## Write anew what happens in the simulation's scripts, after changing that on purpose
	$(WITH_TOOLS) cd tests && python -m simulation

stored-state: test-images ## Record what this version stores, for later ones to be tested against
	$(WITH_CLUSTER) cd tests && python -m stored_state

build: tools ## Build the package into dist/
	$(WITH_TOOLS) ansible-galaxy collection build --force --output-path dist

# The steps of the targets above. They need a running cluster.
.in-turn: test-images
	$(MAKE) .disruptive
	$(MAKE) .gpu-scenarios

.integration:
	$(call PYTEST,not disruptive and not nodes and not live $(SPEED),$(WORKERS))

.disruptive:
	$(call PYTEST,disruptive and not nodes and not lifecycle $(SPEED),0)

.lifecycle:
	$(call PYTEST,lifecycle,0)

# The longest starts first.
.scenarios:
	$(call MOLECULE,$(filter pets,$(SCENARIOS)) $(filter-out pets gpu_%,$(SCENARIOS)),$(WORKERS))

# These add nodes or share a throw-away root, so they take turns.
.gpu-scenarios:
	$(if $(IMPOSSIBLE_SCENARIOS),@echo "Left out for want of root and debootstrap: $(IMPOSSIBLE_SCENARIOS)")
	$(call MOLECULE,$(filter gpu_%,$(SCENARIOS)),1)
