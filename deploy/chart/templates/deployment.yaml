{{- $name := include "guandan.name" . }}
{{- $postgres := .Values.postgres.secretName }}
{{- $tls := .Values.tls }}
{{- /* An upgrade with --reuse-values from an older chart lacks the defaults of these three. */}}
{{- $peerTls := and $postgres $tls.peerSecretName }}
{{- $databaseCa := .Values.postgres.ca | default dict }}
{{- $tracing := .Values.tracing | default dict }}
{{- $hasDatabaseCa := and $postgres (or $databaseCa.secretName $databaseCa.configMapName) }}
{{- /* A stopping replica keeps serving for this many seconds, until the Service sends its callers to the others. On SQLite there are no others. */}}
{{- $stopDelay := empty $postgres | ternary 0 5 }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "guandan.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ kindIs "invalid" .Values.replicas | ternary (empty $postgres | ternary 1 3) .Values.replicas }}
  {{- end }}
  strategy:
    {{- if $postgres }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    {{- else }}
    # The new server cannot start until the old one has exited and released the database's lock.
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "guandan.servers" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "guandan.servers" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "guandan.confinedPod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $stopDelay (ceil .Values.settings.drain_seconds) 5 }}
      {{- with pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- if $postgres }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "guandan.servers" . | nindent 14 }}
      {{- end }}
      containers:
        - name: server
          image: {{ include "guandan.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          {{- include "guandan.confinedContainer" . | nindent 10 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
            {{- if $postgres }}
            - {name: peer, containerPort: 50052}
            {{- end }}
          env:
            - name: GUANDAN_ADMIN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ include "guandan.adminSecret" . | quote }}
                  key: {{ quote .Values.adminToken.secretKey }}
            - name: GUANDAN_DATABASE
              {{- if $postgres }}
              valueFrom:
                secretKeyRef:
                  name: {{ quote $postgres }}
                  key: {{ quote .Values.postgres.secretKey }}
            - {name: GUANDAN_PEER_PORT, value: "50052"}
            - name: GUANDAN_PEER_HOST
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
              {{- else }}
              value: /data/{{ .Values.sqlite.file }}
              {{- end }}
            {{- if $tls.secretName }}
            - {name: GUANDAN_TLS_CERT, value: /tls/tls.crt}
            - {name: GUANDAN_TLS_KEY, value: /tls/tls.key}
            {{- end }}
            {{- if $tls.mutual }}
            - {name: GUANDAN_TLS_CLIENT_CA, value: /tls/ca.crt}
            {{- end }}
            {{- if $peerTls }}
            - {name: GUANDAN_PEER_TLS_CERT, value: /peer-tls/tls.crt}
            - {name: GUANDAN_PEER_TLS_KEY, value: /peer-tls/tls.key}
            {{- end }}
            {{- if $hasDatabaseCa }}
            - {name: PGSSLROOTCERT, value: /database-ca/ca.crt}
            {{- end }}
            {{- if $tracing.endpoint }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote $tracing.endpoint }}}
            {{- with ($tracing.headers).secretName }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: {{ $tracing.headers.secretKey | default "headers" | quote }}
            {{- end }}
            {{- range $variable, $value := $tracing.env }}
            - name: {{ $variable }}
              value: {{ include "guandan.settingText" $value | quote }}
            {{- end }}
            {{- end }}
            {{- range $setting, $value := .Values.settings }}
            - name: GUANDAN_{{ upper $setting }}
              value: {{ include "guandan.settingText" $value | quote }}
            {{- end }}
          # The HTTP port answers once the database is migrated. The gRPC port opens later, when the live matches are loaded.
          startupProbe:
            {{- include "guandan.probe" (dict "tls" $tls "path" "/healthz" "openPort" "http") | nindent 12 }}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            {{- include "guandan.probe" (dict "tls" $tls "path" "/readyz" "openPort" "grpc") | nindent 12 }}
            periodSeconds: 2
          livenessProbe:
            {{- include "guandan.probe" (dict "tls" $tls "path" "/healthz" "openPort" "http") | nindent 12 }}
            periodSeconds: 10
            failureThreshold: 6
          {{- if $stopDelay }}
          lifecycle:
            preStop:
              sleep:
                seconds: {{ $stopDelay }}
          {{- end }}
          # Secrets are mounted as whole folders, since a file mounted by subPath never gets its renewal.
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if not $postgres }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if $tls.secretName }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if $peerTls }}
            - {name: peer-tls, mountPath: /peer-tls, readOnly: true}
            {{- end }}
            {{- if $hasDatabaseCa }}
            - {name: database-ca, mountPath: /database-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- if not $postgres }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Values.sqlite.existingClaim | default $name | quote }}
        {{- end }}
        {{- if $tls.secretName }}
        - name: tls
          secret:
            secretName: {{ quote $tls.secretName }}
        {{- end }}
        {{- if $peerTls }}
        - name: peer-tls
          secret:
            secretName: {{ quote $peerTls }}
        {{- end }}
        {{- if $hasDatabaseCa }}
        - name: database-ca
          {{- if $databaseCa.secretName }}
          secret:
            secretName: {{ quote $databaseCa.secretName }}
          {{- else }}
          configMap:
            name: {{ quote $databaseCa.configMapName }}
          {{- end }}
            # Mounts one key, because the same Secret may hold the authority's private key.
            items: [{key: {{ $databaseCa.key | default "ca.crt" | quote }}, path: ca.crt}]
        {{- end }}
