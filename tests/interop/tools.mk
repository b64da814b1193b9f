# What `make interop` runs against, all under .tools/. It needs Go, Node.js 20 and Debian's apt-get.
HERE := tests/interop
INTEROP_TOOLS := .tools/otelcol .tools/otelcol-interop .tools/go-client .tools/js/client.js .tools/kustomize .tools/docker-compose \
	.tools/debian/usr/bin/prometheus .tools/phoenix/bin/phoenix .tools/schemas/bin/kubernetes-validate \
	.tools/agent/bin/opentelemetry-instrument .tools/llama/model.gguf

.PHONY: interop
interop: .venv/.installed-dev $(INTEROP_TOOLS)
	$(BIN)/pytest -q -rsP $(HERE) $(ARGS)

# The benchmark's Collector, with what only these tests need.
.tools/otelcol-interop: $(wildcard bench/peer/go.* bench/peer/*.go)
	cd bench/peer && CGO_ENABLED=0 go build -tags interop -trimpath -o $(CURDIR)/$@ .

.tools/go-client: $(wildcard $(HERE)/go/*)
	cd $(HERE)/go && CGO_ENABLED=0 go build -trimpath -o $(CURDIR)/$@ .

.tools/js/client.js: $(wildcard $(HERE)/js/*.js*)
	mkdir -p $(@D) && cp $(HERE)/js/package*.json $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier
	cp $(HERE)/js/client.js $@

.tools/kustomize:
	GOBIN=$(CURDIR)/.tools CGO_ENABLED=0 go install -trimpath sigs.k8s.io/kustomize/kustomize/v5@v5.8.2

# Docker's own plugin if it is there, else conda-forge's build of it. Neither needs an engine.
.tools/docker-compose:
	mkdir -p .tools
	if docker compose version >/dev/null 2>&1; then \
		printf '#!/bin/sh\nexec docker compose "$$@"\n' > $@ && chmod +x $@; \
	else \
		micromamba create -q -y -p $(CURDIR)/.tools/compose -c conda-forge docker-compose && \
		ln -sf compose/bin/docker-compose $@; \
	fi

# Unpacked and not installed, since installing starts a server on every interface.
.tools/debian/usr/bin/prometheus:
	mkdir -p .tools/debian
	cd .tools/debian && { apt-get download prometheus || { apt-get update && apt-get download prometheus; }; }
	dpkg -x .tools/debian/prometheus_*.deb .tools/debian

# This Phoenix imports a name that the newest SDK no longer has.
.tools/phoenix/bin/phoenix: | .venv/.installed-dev
	$(BIN)/uv venv -q --allow-existing -p $(BIN)/python .tools/phoenix
	$(BIN)/uv pip install -q -p .tools/phoenix arize-phoenix==20.26.1 'opentelemetry-sdk<1.46'

.tools/agent/bin/opentelemetry-instrument: $(HERE)/agent-requirements.txt | .venv/.installed-dev
	$(BIN)/uv venv -q --allow-existing -p $(BIN)/python .tools/agent
	$(BIN)/uv pip install -q -p .tools/agent -r $<
	touch $@

.tools/schemas/bin/kubernetes-validate: | .venv/.installed-dev
	$(BIN)/uv venv -q --allow-existing -p $(BIN)/python .tools/schemas
	$(BIN)/uv pip install -q -p .tools/schemas kubernetes-validate==1.37.0

.tools/llama/bin/llama-server:
	micromamba create -q -y -p $(CURDIR)/.tools/llama -c conda-forge 'llama.cpp=9222=cpu*'

.tools/llama/model.gguf: $(HERE)/small_model.py .tools/llama/bin/llama-server | .venv/.installed-dev
	$(BIN)/uv run -q --no-project --isolated -p $(BIN)/python --with gguf,huggingface-hub,ml-dtypes,safetensors $< $@
