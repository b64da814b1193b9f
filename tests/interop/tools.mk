# What `make interop` runs against, all under .tools/. It needs Go, Node.js 20, Java 17 with Maven, micromamba,
# and Debian with its postgresql. For the image it needs root, and Debian's buildah, debootstrap and bubblewrap.
HERE := tests/interop
INTEROP_TOOLS := .tools/otelcol .tools/otelcol-interop .tools/go-client .tools/js/client.js .tools/docker-compose \
	.tools/debian/usr/bin/prometheus .tools/phoenix/bin/phoenix .tools/kafka .tools/kubernetes .tools/operator \
	.tools/agent/bin/opentelemetry-instrument .tools/llama/model.gguf $(if $(filter 0,$(shell id -u)),.tools/base-image)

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

.tools/kafka: $(HERE)/kafka/pom.xml
	mvn -q -f $< dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/$@
	touch $@

.tools/kubernetes:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4 etcd

# The Prometheus Operator's definitions of ServiceMonitor and PrometheusRule.
OPERATOR := github.com/prometheus-operator/prometheus-operator@v0.85.0
.tools/operator:
	go mod download $(OPERATOR)
	cp -r --no-preserve=mode "$$(go env GOMODCACHE)/$(OPERATOR)/example/prometheus-operator-crd" $@

# It stands in for python:3.14-slim-trixie. It trusts what this machine trusts, so that pip works behind a proxy.
.tools/base-image:
	rm -rf $@.part && debootstrap --variant=minbase trixie $@.part >/dev/null
	rm -rf $@.part/usr/local $@.part/dev/* $@.part/var/cache/apt/archives/*.deb
	micromamba create -q -y -p $(CURDIR)/$@.part/usr/local --relocate-prefix /usr/local --always-copy -c conda-forge python=3.14 pip
	install -D -m 644 /etc/ssl/certs/ca-certificates.crt $@.part/etc/ssl/certs/ca-certificates.crt
	mv $@.part $@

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

.tools/llama/bin/llama-server:
	micromamba create -q -y -p $(CURDIR)/.tools/llama -c conda-forge 'llama.cpp=9222=cpu*'

.tools/llama/model.gguf: $(HERE)/small_model.py .tools/llama/bin/llama-server | .venv/.installed-dev
	$(BIN)/uv run -q --no-project --isolated -p $(BIN)/python --with gguf,huggingface-hub,ml-dtypes,safetensors $< $@
