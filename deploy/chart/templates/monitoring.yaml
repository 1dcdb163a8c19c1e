{{- $name := include "guandan.name" . }}
{{- $monitoring := .Values.monitoring }}
{{- $labels := merge (include "guandan.labels" . | fromYaml) $monitoring.labels }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "guandan.release" . | nindent 6 }}
  endpoints:
    - port: http
      interval: 15s
      {{- with .Values.tls.secretName }}
      {{- $trust := dict "serverName" (include "guandan.hostName" $) "ca" (dict "secret" (dict "name" . "key" "ca.crt")) }}
      scheme: https
      tlsConfig: {{- $monitoring.tlsConfig | default $trust | toYaml | nindent 8 }}
      {{- end }}
{{- end }}
{{- if $monitoring.alerts }}
{{- /* The Prometheus Operator names a job after its Service. Selecting by job and namespace keeps other releases out of these alerts. */}}
{{- $thisRelease := printf "job=%q, namespace=%q" $name .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | replace "job=\"guandan\"" $thisRelease | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels: {{- merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  guandan.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
