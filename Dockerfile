ARG PYTHON_IMAGE=python:3.14-slim-trixie

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
RUN command -v cc || (apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev)
COPY requirements.txt requirements-dev.txt ./
# The tools have an environment of their own, so that the service's holds no pip and no compiler.
RUN python -m venv tools && tools/bin/pip install --quiet --no-cache-dir --no-deps -r requirements-dev.txt
RUN python -m venv --without-pip /opt/collector-svc \
    && tools/bin/pip --python /opt/collector-svc install --quiet --no-cache-dir --no-deps -r requirements.txt
COPY pyproject.toml hatch_build.py README.md ./
COPY collector_svc collector_svc
RUN HATCH_BUILD_HOOKS_ENABLE=true tools/bin/python -m build --wheel --no-isolation \
    && tools/bin/pip --python /opt/collector-svc install --quiet --no-deps dist/*.whl \
    && tools/bin/pip --python /opt/collector-svc check

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin collector \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/collector-svc
# The base image has no bytecode, so every start would compile the standard library again.
RUN python -m pip uninstall --quiet --yes pip && rm -r /usr/local/lib/python3.*/ensurepip \
    && python -m compileall -q /usr/local/lib/python3.*
COPY --from=build /opt/collector-svc /opt/collector-svc
COPY deploy/image/collector.yaml /etc/collector-svc/collector.yaml
# A generated secret would be lost with the container while its data lives on.
ENV COLLECTOR_REQUIRE_SECRET=1
# The volume is the only place that is written, so the root filesystem can be read-only.
ENV TMPDIR=/var/lib/collector-svc PYTHONDONTWRITEBYTECODE=1
ENV PATH=/opt/collector-svc/bin:$PATH
USER 10001:10001
WORKDIR /var/lib/collector-svc
VOLUME /var/lib/collector-svc
EXPOSE 4317 4318 9464
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-IS", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["collector-svc"]
CMD ["run", "--config", "/etc/collector-svc/collector.yaml"]
