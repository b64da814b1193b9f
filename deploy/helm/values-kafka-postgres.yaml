# Gateways that read Kafka and write one ledger in PostgreSQL, with the console. The Secret also needs DATABASE_URL.
archive:
  database: ${env:DATABASE_URL}
config:
  processors:
    sampling: {probability: 10%}
gateway:
  config:
    receivers:
      kafka: {brokers: ["kafka:9092"]}
console:
  enabled: true
