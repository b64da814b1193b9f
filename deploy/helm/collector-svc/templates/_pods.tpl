{{/* Each of these takes the chart's context and a part's name. */}}

{{- define "collector-svc.metadata" -}}
{{- $root := index . 0 -}}
name: {{ $root.Release.Name }}-{{ index . 1 }}
namespace: {{ $root.Release.Namespace }}
labels:
  {{- include "collector-svc.selector" . | nindent 2 }}
  app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
{{- end -}}

{{- define "collector-svc.selector" -}}
app.kubernetes.io/name: {{ (index . 0).Release.Name }}-{{ index . 1 }}
{{- end -}}

{{- define "collector-svc.replicas" -}}
{{- $replicas := (get (index . 0).Values (index . 1)).replicas -}}
{{- if not (kindIs "invalid" $replicas) }}replicas: {{ $replicas }}{{ end -}}
{{- end -}}

{{- define "collector-svc.pod" -}}
{{- $values := (index . 0).Values -}}
{{- $user := dict "runAsNonRoot" true "runAsUser" 10001 "runAsGroup" 10001 "fsGroup" 10001 -}}
{{- $security := merge $user (dict "fsGroupChangePolicy" "OnRootMismatch" "seccompProfile" (dict "type" "RuntimeDefault")) -}}
{{- $pod := dict "securityContext" $security "automountServiceAccountToken" false "enableServiceLinks" false -}}
{{- /* The grace period is over service.drain_timeout. */ -}}
{{- $pod = merge $pod (dict "terminationGracePeriodSeconds" 30 "imagePullSecrets" $values.image.pullSecrets) -}}
{{- mergeOverwrite $pod (deepCopy (get $values (index . 1)).pod) | toYaml -}}
{{- end -}}

{{- define "collector-svc.restricted" -}}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end -}}

{{- define "collector-svc.container" -}}
{{- $root := index . 0 -}}
{{- $part := index . 1 -}}
{{- $own := get $root.Values $part -}}
{{- $port := ternary 4319 9464 (eq $part "console") -}}
- name: {{ ternary "console" "collector-svc" (eq $part "console") }}
  image: {{ required "set image.repository to where you have pushed the image" $root.Values.image.repository }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}
  envFrom:
    - secretRef: {name: {{ $root.Values.secret | quote }}}
  {{- if eq $part "console" }}
  args: [console, --config, /etc/collector-svc/collector.yaml]
  ports:
    - {name: console, containerPort: 4319}
  {{- else }}
  ports:
    - {name: otlp-grpc, containerPort: 4317}
    - {name: llm-metrics, containerPort: 9464}
  {{- end }}
  startupProbe:
    httpGet: {path: /healthz, port: {{ $port }}}
    periodSeconds: 1
    failureThreshold: 300
  # Not /readyz: a busy gateway that left the ring would have its open runs split. It asks for retries instead.
  livenessProbe:
    httpGet: {path: /healthz, port: {{ $port }}}
    timeoutSeconds: 5
    failureThreshold: 6
  resources: {{ toJson $own.resources }}
  {{- include "collector-svc.restricted" . | nindent 2 }}
  volumeMounts:
    - {name: {{ $part }}-config, mountPath: /etc/collector-svc, readOnly: true}
    - {name: state, mountPath: /var/lib/collector-svc}
    {{- range $own.volumeMounts }}
    - {{ toJson . }}
    {{- end }}
{{- end -}}

{{- define "collector-svc.volumes" -}}
- name: {{ index . 1 }}-config
  configMap: {name: {{ (index . 0).Release.Name }}-{{ index . 1 }}}
{{- range (get (index . 0).Values (index . 1)).volumes }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{- define "collector-svc.configMap" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "collector-svc.metadata" . | nindent 2 }}
data:
  collector.yaml: |
    {{- include "collector-svc.config" . | nindent 4 }}
{{- end -}}
