# Only a ledger and its console, for the sidecars of deploy/kubernetes/ledger. The Secret also needs LEDGER_TOKEN.
gateway:
  enabled: false
ledger:
  enabled: true
console:
  enabled: true
archive:
  redaction: redaction/archive
config:
  processors:
    redaction/archive: {content: mask} # for review; the sidecars have masked it already
