PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
GO := $(shell command -v go)
CURRENT_ETCD := TEST_ASSET_ETCD="$(CURDIR)/build/etcd"

.PHONY: demo test test-current-etcd e2e lint docs bench chaos load kind-load monitoring chart clusterctl models

demo: $(INSTALLED)
	$(BIN)/quiesce demo $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

test-current-etcd: build/etcd
	$(CURRENT_ETCD) $(MAKE) test

e2e: $(INSTALLED)
	$(BIN)/python -m tests.e2e $(ARGS)

lint: $(INSTALLED) build/src
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p quiesce -m charts.generate -m docs.site.stage
	PYTHONPATH=build/src $(BIN)/lint-imports

# Open build/docs/index.html. A broken link or anchor fails it.
docs: .venv/docs-installed
	$(BIN)/python -m docs.site.stage build/docs-source
	rm -rf build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site --doctree-dir build/docs-source/.doctrees \
		build/docs-source build/docs

# Go's peers need less memory on an etcd that allows streaming lists.
bench: $(INSTALLED) $(if $(GO),build/etcd)
	$(if $(GO),$(CURRENT_ETCD)) $(BIN)/python -m bench.compare $(ARGS)

chaos: $(INSTALLED)
	$(BIN)/python -m bench.chaos $(ARGS)

load: $(INSTALLED)
	$(BIN)/python -m bench.load $(ARGS)

kind-load: $(INSTALLED)
	PYTHON=$(BIN)/python bench/load/kind.sh $(ARGS)

monitoring: $(INSTALLED)
	$(BIN)/python -m quiesce.metrics.monitoring charts/quiesce/files

chart: $(INSTALLED)
	$(BIN)/python charts/generate.py

# An oracle for the tests, which skip without it.
clusterctl:
	GOBIN=$(CURDIR)/build go install sigs.k8s.io/cluster-api/cmd/clusterctl@v1.11.2

models: $(INSTALLED)
	$(BIN)/python -m quiesce.controller.codegen.builtin controller/models
	$(BIN)/ruff format --quiet controller/models

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/docs-installed: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[docs]'
	touch $@

build/etcd: $(wildcard tests/oracles/etcd/*)
	cd tests/oracles/etcd && go build -o ../../../$@ .

# mypy and import-linter need the folders laid out as they install.
build/src:
	mkdir -p $@/quiesce
	for part in controller queues metrics examples; do ln -s ../../../$$part $@/quiesce/$$part; done
