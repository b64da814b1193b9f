{{- /* Values that would render, and then not do what they say. */ -}}
{{- $values := .Values }}
{{- range $key := list "receivers" "exporters" }}
{{- if hasKey ($values.config | default dict) $key }}
{{- fail (printf "config is for every part, so put %s under gateway.config" $key) }}
{{- end }}
{{- end }}
{{- range $part := list "gateway" "ledger" "console" }}
{{- $own := get $values $part }}
{{- $config := mergeOverwrite (deepCopy ($values.config | default dict)) (deepCopy ($own.config | default dict)) }}
{{- if hasKey ($config.exporters | default dict) "archive" }}
{{- fail (printf "all parts must agree on the archive, so move %s.config.exporters.archive to archive" $part) }}
{{- end }}
{{- if and $own.enabled (ne $part "console") ($config.service | default dict).drain_timeout (not $own.pod.terminationGracePeriodSeconds) }}
{{- fail (printf "with a drain_timeout, set %s.pod.terminationGracePeriodSeconds to 10 s more" $part) }}
{{- end }}
{{- end }}
{{- if not (or $values.archive.database $values.ledger.enabled) }}
{{- if or $values.archive $values.console.enabled }}
{{- fail "the console, or a setting under archive, needs an archive; set archive.database, or ledger.enabled" }}
{{- end }}
{{- end }}
{{- if and (gt (int $values.ledger.replicas) 1) (not $values.archive.database) }}
{{- fail "an archive in files belongs to one ledger; set archive.database, or ledger.replicas to 1" }}
{{- end }}
{{- if kindIs "float64" $values.image.tag }}
{{- fail "put image.tag in quotes, since YAML has read it as a number" }}
{{- end }}
