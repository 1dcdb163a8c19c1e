{{- /* An upgrade with --reuse-values from a release that had no runners lacks their defaults. */}}
{{- $runners := .Values.runners | default dict }}
{{- if $runners.enabled }}
{{- $name := printf "%s-runners" (include "guandan.name" .) }}
{{- $tls := .Values.tls }}
{{- $cores := int $runners.cores }}
{{- /* A core plays one encounter, whose eight slots may each take 256 MiB by default. The runner itself gets 512 MiB. */}}
{{- $requests := dict "cpu" $cores "memory" (printf "%dMi" (add 512 (mul 1024 $cores))) "ephemeral-storage" "4Gi" }}
{{- $limits := dict "memory" (printf "%dMi" (add 512 (mul 2048 $cores))) }}
{{- $token := empty $runners.token.secretName | ternary (dict "secretName" (include "guandan.adminSecret" .) "secretKey" .Values.adminToken.secretKey) $runners.token }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "guandan.labels" . | nindent 4 }}
spec:
  replicas: {{ $runners.replicas }}
  selector:
    matchLabels: {{- include "guandan.runners" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "guandan.runners" . | nindent 8 }}
    spec:
      {{- include "guandan.confinedPod" . | nindent 6 }}
      # Kubernetes unmasks /proc only for a pod that has a user namespace of its own.
      hostUsers: false
      terminationGracePeriodSeconds: 30
      {{- pick $runners "nodeSelector" "tolerations" "affinity" | toYaml | nindent 6 }}
      containers:
        - name: runner
          image: {{ $runners.image | default (include "guandan.image" .) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{ concat (list "runner" "--cores" (toString $cores) "--folder" "/cache") $runners.extraArgs | toJson }}
          {{- include "guandan.confinedContainer" . | nindent 10 }}
            # The kernel mounts a new /proc for a sandbox only if no part of the container's is masked.
            procMount: Unmasked
            {{- pick $runners "seccompProfile" "appArmorProfile" "seLinuxOptions" | toYaml | nindent 12 }}
          resources: {{- mergeOverwrite (dict "requests" $requests "limits" $limits) $runners.resources | toYaml | nindent 12 }}
          # A runner whose sandbox cannot start says why in its last line.
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - name: GUANDAN_SERVER
              value: {{ include "guandan.address" . }}
            - name: GUANDAN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ quote $token.secretName }}
                  key: {{ quote $token.secretKey }}
            {{- include "guandan.clientTlsVariables" $tls | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: cache, mountPath: /cache}
            {{- include "guandan.clientTlsMounts" $tls | nindent 12 }}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: cache
          emptyDir: {}
        {{- include "guandan.clientTlsVolumes" (dict "tls" $tls "certificate" $runners.clientCertificateSecretName) | nindent 8 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "guandan.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "guandan.runners" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 50051}]
      to:
        - podSelector:
            matchLabels: {{- include "guandan.servers" . | nindent 14 }}
{{- end }}
