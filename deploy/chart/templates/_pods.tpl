{{/* Settings for every pod: the restricted Pod Security level, and no access to the cluster's API. */}}
{{- define "guandan.confinedPod" -}}
automountServiceAccountToken: false
# Otherwise a Service named guandan would add GUANDAN_* variables, which the server would read as settings.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "guandan.confinedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}

{{/* These three give a bot or a runner what it needs to call a server that is on TLS. */}}
{{- define "guandan.clientTlsVariables" -}}
{{- if .secretName -}}
- {name: GUANDAN_TLS_CA, value: /authority/ca.crt}
{{- end }}
{{- if .mutual }}
- {name: GUANDAN_TLS_CLIENT_CERT, value: /tls/tls.crt}
- {name: GUANDAN_TLS_CLIENT_KEY, value: /tls/tls.key}
{{- end }}
{{- end -}}

{{- define "guandan.clientTlsMounts" -}}
{{- if .secretName -}}
- {name: authority, mountPath: /authority, readOnly: true}
{{- end }}
{{- if .mutual }}
- {name: tls, mountPath: /tls, readOnly: true}
{{- end }}
{{- end -}}

{{- define "guandan.clientTlsVolumes" -}}
{{- if .tls.secretName -}}
- name: authority
  secret:
    secretName: {{ quote .tls.secretName }}
    # Mounts only ca.crt, because the same Secret holds the server's private key.
    items: [{key: ca.crt, path: ca.crt}]
{{- end }}
{{- if .tls.mutual }}
- name: tls
  secret:
    secretName: {{ quote .certificate }}
{{- end }}
{{- end -}}

{{/* Formats a setting for an environment variable. Helm by itself would write a million as 1e+06. */}}
{{- define "guandan.settingText" -}}
{{- if kindIs "slice" . }}{{ join "," . }}{{ else if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}

{{/* The kubelet has no client certificate, so under mutual TLS it can only see that a port is open. */}}
{{- define "guandan.probe" -}}
{{- if .tls.mutual -}}
tcpSocket:
  port: {{ .openPort }}
{{- else -}}
httpGet:
  path: {{ .path }}
  port: http
  scheme: {{ empty .tls.secretName | ternary "HTTP" "HTTPS" }}
{{- end }}
timeoutSeconds: 5
{{- end -}}
