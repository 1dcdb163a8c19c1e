{{- $policy := .Values.networkPolicy }}
{{- $postgres := .Values.postgres.secretName }}
{{- $collector := (.Values.tracing).endpoint }}
{{- if or $policy.enabled $postgres }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "guandan.name" . }}
  labels: {{- include "guandan.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "guandan.servers" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.enabled }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 50051}, {port: 8080}]
      {{- if $policy.enabled }}
      from: {{- toYaml $policy.clients | nindent 8 }}
    - ports: [{port: 50051}]
      from:
        - podSelector:
            matchLabels: {{- include "guandan.bots" . | nindent 14 }}
        - podSelector:
            matchLabels: {{- include "guandan.runners" . | nindent 14 }}
      {{- end }}
    {{- if $postgres }}
    - ports: [{port: 50052}]
      from:
        - podSelector:
            matchLabels: {{- include "guandan.servers" . | nindent 14 }}
    {{- end }}
  {{- if and $policy.enabled (or $postgres $collector) }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if $postgres }}
    - ports: [{port: 50052}]
      to:
        - podSelector:
            matchLabels: {{- include "guandan.servers" . | nindent 14 }}
    {{- toYaml $policy.databaseEgress | nindent 4 }}
    {{- end }}
    {{- if and $collector $policy.tracingEgress }}
    {{- toYaml $policy.tracingEgress | nindent 4 }}
    {{- else if $collector }}
    {{- $url := urlParse $collector }}
    - ports: [{port: {{ regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary 443 80) }}}]
    {{- end }}
  {{- end }}
{{- end }}
