{{- /* Fails the installation for values that are each valid but cannot be used together. */ -}}
{{- with .Values }}
{{- if and (not .postgres.secretName) (or .autoscaling.enabled (gt (int .replicas) 1)) }}
{{- fail "SQLite serves one replica: for several, or for autoscaling, set postgres.secretName" }}
{{- end }}
{{- if gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
{{- if and (.postgres.ca).secretName (.postgres.ca).configMapName }}
{{- fail "set postgres.ca.secretName or postgres.ca.configMapName, not both" }}
{{- end }}
{{- range $variable := list "OTEL_EXPORTER_OTLP_ENDPOINT" "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" }}
{{- if hasKey (($.Values.tracing).env | default dict) $variable }}
{{- fail (printf "give the collector in tracing.endpoint, not in tracing.env.%s, so that the network policy knows it" $variable) }}
{{- end }}
{{- end }}
{{- if and .tls.mutual (not .tls.secretName) }}
{{- fail "tls.mutual needs tls.secretName" }}
{{- end }}
{{- if and .tls.mutual .bots.entrants (not .bots.clientCertificateSecretName) }}
{{- fail "under tls.mutual, bots need bots.clientCertificateSecretName" }}
{{- end }}
{{- if and .tls.mutual (.runners).enabled (not .runners.clientCertificateSecretName) }}
{{- fail "under tls.mutual, runners need runners.clientCertificateSecretName" }}
{{- end }}
{{- if and (.runners).enabled (semverCompare "<1.33.0-0" $.Capabilities.KubeVersion.Version) }}
{{- fail "runners need Kubernetes 1.33 or later, for hostUsers and procMount: upgrade, or start `guandan runner` outside the cluster" }}
{{- end }}
{{- if and .tls.mutual .monitoring.serviceMonitor (not .monitoring.tlsConfig) }}
{{- fail "under tls.mutual, Prometheus needs a client certificate in monitoring.tlsConfig" }}
{{- end }}
{{- if and .bots.entrants .settings.open_tables }}
{{- fail "bots could pass each other cards in the tables that they open: turn settings.open_tables off" }}
{{- end }}
{{- if and .ingress.grpc.host (eq .ingress.grpc.host .ingress.http.host) }}
{{- fail "ingress.grpc.host and ingress.http.host must differ, since both ports serve the same paths" }}
{{- end }}
{{- end }}
