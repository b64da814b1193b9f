{{/* Whether gateways stand behind routers: "true" or nothing. */}}
{{- define "collector-svc.routed" -}}
{{- $receivers := (mergeOverwrite (deepCopy .Values.config) .Values.gateway.config).receivers | default dict -}}
{{- if and .Values.gateway.enabled .Values.router.enabled (not $receivers.kafka) }}true{{ end -}}
{{- end -}}

{{/* The collector.yaml of a part. It takes the chart's context and the part's name. */}}
{{- define "collector-svc.config" -}}
{{- $root := index . 0 -}}
{{- $part := index . 1 -}}
{{- $values := $root.Values -}}
{{- $own := mergeOverwrite (deepCopy $values.config) (deepCopy (get $values $part).config) -}}
{{- $base := $root.Files.Get "files/collector.yaml" | fromYaml -}}
{{- $archive := deepCopy $values.archive -}}
{{- if not $archive.database }}{{ $_ := set $archive "path" "/var/lib/collector-svc/archive" }}{{ end -}}
{{- $grpc := dict "endpoint" "0.0.0.0:4317" -}}
{{- $protocols := dict "grpc" $grpc -}}

{{- if or (ne $part "gateway") $archive.database -}}
  {{- $_ := set $base "exporters" (dict "archive" $archive) -}}
{{- else if $values.ledger.enabled -}}
  {{- $ledger := pick $archive "redaction" "sampling" "review" -}}
  {{- $_ := set $ledger "endpoint" (printf "http://%s-ledger:4317" $root.Release.Name) -}}
  {{- $_ := set $ledger "headers" (dict "authorization" "Bearer ${env:LEDGER_TOKEN}") -}}
  {{- $_ := set $ledger "signals" (list "traces" "logs" "runs") -}}
  {{- $_ := set $base "exporters" (dict "otlp_grpc/ledger" $ledger) -}}
{{- end -}}

{{- if eq $part "ledger" -}}
  {{- $_ := set $grpc "auth" (dict "bearer_token" "${env:LEDGER_TOKEN}") -}}
  {{- $_ := set $grpc "trust_tenant" true -}}
{{- else if eq $part "console" -}}
  {{- $_ := set $base "console" (dict "endpoint" "0.0.0.0:4319") -}}
{{- else if include "collector-svc.routed" $root -}}
  {{- /* The routers add this attribute. */ -}}
  {{- $_ := set $base "processors" (dict "redaction" (dict "fields" (dict "router.trace" "drop"))) -}}
{{- else -}}
  {{- $_ := set $protocols "http" (dict "endpoint" "0.0.0.0:4318") -}}
{{- end -}}
{{- if not (and (eq $part "gateway") ($own.receivers | default dict).kafka) -}}
  {{- $_ := set $base "receivers" (dict "otlp" (dict "protocols" $protocols)) -}}
{{- end -}}
{{- mergeOverwrite $base $own | toYaml -}}
{{- end -}}
