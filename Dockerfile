ARG PYTHON_IMAGE=python:3.14-slim-trixie

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
RUN python -m venv /opt/collector-svc
COPY requirements.txt .
RUN /opt/collector-svc/bin/pip install --quiet --no-cache-dir --no-deps -r requirements.txt
COPY pyproject.toml README.md ./
COPY collector_svc collector_svc
RUN /opt/collector-svc/bin/pip install --quiet --no-cache-dir --no-deps . && /opt/collector-svc/bin/pip check

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin collector \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/collector-svc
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
