# The service, its console, Phoenix, Prometheus and Grafana, with demo traffic. docs/deployment.md has the tour.
#   echo "COLLECTOR_SECRET=$(openssl rand -hex 32)" >> .env
#   docker compose up --build
name: collector-svc

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  collector-svc:
    <<: *locked-down
    build: .
    environment: &secret
      COLLECTOR_SECRET: ${COLLECTOR_SECRET:?put a long random value in .env and keep it}
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318", "127.0.0.1:9464:9464"]
    volumes: &config-and-state
      - ./deploy/compose:/etc/collector-svc:ro
      - state:/var/lib/collector-svc
    stop_grace_period: 30s # over service.drain_timeout
    depends_on: [phoenix]
    restart: unless-stopped

  console: # `docker compose logs console` has the link that signs you in
    <<: *locked-down
    build: .
    command: [console, --config, /etc/collector-svc/collector.yaml]
    environment: *secret
    ports: ["127.0.0.1:4319:4319"]
    volumes: *config-and-state
    healthcheck: {disable: true}
    depends_on:
      collector-svc: {condition: service_healthy}
    restart: unless-stopped

  traffic:
    <<: *locked-down
    build: .
    command: [demo, --scenario, normal, --endpoint, "http://collector-svc:4318", --duration, 24h]
    init: true
    healthcheck: {disable: true}
    depends_on:
      collector-svc: {condition: service_healthy}
    restart: on-failure

  phoenix:
    image: arizephoenix/phoenix:version-20.26.1
    environment:
      PHOENIX_WORKING_DIR: /data
      PHOENIX_TELEMETRY_ENABLED: "false"
      PHOENIX_ALLOW_EXTERNAL_RESOURCES: "false"
    ports: ["127.0.0.1:6006:6006"]
    volumes: ["phoenix:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=31d # error budgets look back 30 days
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this machine may look, and there is no account whose password could be guessed.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/collector-svc.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus]

volumes:
  state:
  phoenix:
  prometheus:
