"""Users' own tests of a redaction policy, which `collector-svc check` runs."""
