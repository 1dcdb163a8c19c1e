{{/* The release's name, cut short so that a bot's Job can add the entrant's name to it. */}}
{{- define "guandan.name" -}}
{{- $name := contains "guandan" .Release.Name | ternary .Release.Name (printf "%s-guandan" .Release.Name) -}}
{{- if gt (len $name) 30 -}}
{{- printf "%s-%s" (trunc 23 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{- define "guandan.hostName" -}}
{{ include "guandan.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "guandan.address" -}}
{{ if .Values.tls.secretName }}grpcs://{{ end }}{{ include "guandan.hostName" . }}:50051
{{- end -}}

{{- define "guandan.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{- define "guandan.adminSecret" -}}
{{ .Values.adminToken.secretName | default (printf "%s-admin" (include "guandan.name" .)) }}
{{- end -}}

{{- define "guandan.release" -}}
app.kubernetes.io/name: guandan
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "guandan.servers" -}}
{{ include "guandan.release" . }}
app.kubernetes.io/component: server
{{- end -}}

{{- define "guandan.bots" -}}
{{ include "guandan.release" . }}
app.kubernetes.io/component: bot
{{- end -}}

{{- define "guandan.runners" -}}
{{ include "guandan.release" . }}
app.kubernetes.io/component: runner
{{- end -}}

{{- define "guandan.labels" -}}
{{ include "guandan.release" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
