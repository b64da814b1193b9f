processors:
  tenant_tier:
    premium: [acme]
  redaction:
    fields: {app.tier: retain}   # what a processor adds passes redaction like everything else
