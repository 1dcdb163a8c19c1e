{{- $policy := .Values.networkPolicy }}
{{- $postgres := .Values.postgres.secretName }}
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
  {{- if and $policy.enabled $postgres }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 50052}]
      to:
        - podSelector:
            matchLabels: {{- include "guandan.servers" . | nindent 14 }}
    {{- toYaml $policy.databaseEgress | nindent 4 }}
  {{- end }}
{{- end }}
