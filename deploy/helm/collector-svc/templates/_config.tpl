{{/* Whether gateways stand behind routers: "true" or nothing. */}}
{{- define "collector-svc.routed" -}}
{{- $receivers := (.Values.gateway.config | default dict).receivers | default dict -}}
{{- if and .Values.gateway.enabled .Values.router.enabled (not $receivers.kafka) }}true{{ end -}}
{{- end -}}

{{/* The collector.yaml of a part. It takes the chart's context and the part's name. */}}
{{- define "collector-svc.config" -}}
{{- $root := index . 0 -}}
{{- $part := index . 1 -}}
{{- $values := $root.Values -}}
{{- $own := mergeOverwrite (deepCopy ($values.config | default dict)) (deepCopy ((get $values $part).config | default dict)) -}}
{{- $base := $root.Files.Get "files/collector.yaml" | fromYaml -}}
{{- $archive := deepCopy $values.archive -}}
{{- if not $archive.database }}{{ $_ := set $archive "path" "/var/lib/collector-svc/archive" }}{{ end -}}
{{- $listener := dict -}}
{{- $protocols := dict "grpc" nil -}}

{{- if or (ne $part "gateway") $archive.database -}}
  {{- $_ := set $base "exporters" (dict "archive" $archive) -}}
{{- else if $values.ledger.enabled -}}
  {{- $ledger := pick $archive "redaction" "sampling" "review" -}}
  {{- $_ := set $ledger "endpoint" (printf "http://%s-ledger:4317" $root.Release.Name) -}}
  {{- $_ := set $ledger "headers" (dict "authorization" "Bearer ${env:LEDGER_TOKEN}") -}}
  {{- $_ := set $ledger "signals" (list "traces" "logs" "runs") -}}
  {{- $_ := set $base "exporters" (dict "otlp_grpc/ledger" $ledger) -}}
{{- end -}}

{{- if and (eq $part "gateway") (not (hasKey $own "exporters")) -}}
  {{- $_ := set $own "exporters" (dict "otlp_http/backend" (dict "endpoint" "${env:BACKEND_URL}")) -}}
{{- end -}}

{{- if eq $part "ledger" -}}
  {{- $listener = dict "auth" (dict "bearer_token" "${env:LEDGER_TOKEN}") "trust_tenant" true -}}
{{- else if eq $part "console" -}}
  {{- $_ := set $base "console" (dict "endpoint" "0.0.0.0:4319") -}}
{{- else if include "collector-svc.routed" $root -}}
  {{- /* The routers add this attribute. */ -}}
  {{- $_ := set $base "processors" (dict "redaction" (dict "fields" (dict "router.trace" "drop"))) -}}
{{- else -}}
  {{- $_ := set $protocols "http" nil -}}
{{- end -}}

{{- /* Each listener gets its address and guard, however little the values say of it. */ -}}
{{- $receivers := $own.receivers | default dict -}}
{{- if or (not $receivers.kafka) (hasKey $receivers "otlp") -}}
  {{- $given := ($receivers.otlp | default dict).protocols | default dict -}}
  {{- range $name := keys $protocols $given | uniq -}}
    {{- $defaults := set (deepCopy $listener) "endpoint" (eq $name "http" | ternary "0.0.0.0:4318" "0.0.0.0:4317") -}}
    {{- $_ := set $protocols $name (mergeOverwrite $defaults (get $given $name | default dict)) -}}
  {{- end -}}
  {{- $_ := set $own "receivers" (set $receivers "otlp" (dict "protocols" $protocols)) -}}
{{- end -}}
{{- $_ := set $own "exporters" ($own.exporters | default dict) -}}
{{- mergeOverwrite $base $own | toYaml -}}
{{- end -}}
