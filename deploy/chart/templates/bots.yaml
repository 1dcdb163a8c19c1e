{{- define "guandan.botPod" -}}
{{- $bots := .root.Values.bots -}}
{{- $tls := .root.Values.tls -}}
{{- $host := include "guandan.hostName" .root -}}
{{- $resources := mergeOverwrite (deepCopy $bots.resources) (.entrant.resources | default dict) -}}
metadata:
  labels: {{- include "guandan.bots" .root | nindent 4 }}
spec:
  {{- include "guandan.confinedPod" .root | nindent 2 }}
  restartPolicy: OnFailure
  terminationGracePeriodSeconds: 5
  {{- with $bots.runtimeClassName }}
  runtimeClassName: {{ quote . }}
  {{- end }}
  {{- pick $bots "nodeSelector" "tolerations" | toYaml | nindent 2 }}
  # Bots get no DNS, because one could pass its cards to its partner in the names that it looks up.
  dnsPolicy: None
  dnsConfig:
    nameservers: [127.0.0.1]
  hostAliases:
    - ip: {{ quote .serverIP }}
      hostnames: [{{ $host }}]
  containers:
    - name: bot
      {{- pick .entrant "image" "command" "args" | toYaml | nindent 6 }}
      {{- include "guandan.confinedContainer" . | nindent 6 }}
      resources: {{- dict "requests" $resources "limits" $resources | toYaml | nindent 8 }}
      env:
        - name: GUANDAN_SERVER
          value: {{ include "guandan.address" .root }}
        - name: GUANDAN_TOKEN
          valueFrom:
            secretKeyRef:
              name: {{ quote .entrant.tokensSecretName }}
              key: slot-{{ .slot }}
        - {name: HOME, value: /tmp}
        {{- include "guandan.clientTlsVariables" $tls | nindent 8 }}
        {{- range $name, $value := .entrant.env }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- include "guandan.clientTlsMounts" $tls | nindent 8 }}
  volumes:
    - name: tmp
      emptyDir: {}
    {{- include "guandan.clientTlsVolumes" (dict "tls" $tls "certificate" $bots.clientCertificateSecretName) | nindent 4 }}
{{- end -}}

{{- $name := include "guandan.name" . }}
{{- /* Made even with no entrants, so that it is in force before their pods start and until they have ended. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-bots
  labels: {{- include "guandan.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "guandan.bots" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 50051}]
      to:
        - podSelector:
            matchLabels: {{- include "guandan.servers" . | nindent 14 }}

{{- range $entrantName, $entrant := .Values.bots.entrants }}
{{- $serverIP := $.Values.bots.serverIP | default (lookup "v1" "Service" $.Release.Namespace $name | dig "spec" "clusterIP" "") }}
{{- if not $serverIP }}
{{- fail "bots need the server's address: add them to a release that is installed, or set bots.serverIP" }}
{{- end }}
{{- range $slot := $entrant.slots | default (until 4) }}
{{- $pod := include "guandan.botPod" (dict "root" $ "entrant" $entrant "slot" $slot "serverIP" $serverIP) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job's pod cannot be changed, so a changed bot is a new Job. An unchanged one plays on through an upgrade. */}}
  name: {{ $name }}-{{ $entrantName }}-{{ $slot }}-{{ fromYaml $pod | toJson | sha256sum | trunc 6 }}
  labels: {{- include "guandan.labels" $ | nindent 4 }}
spec:
  # High, so that it is the tournament, not Kubernetes, that decides when to give up on a crashing bot.
  backoffLimit: 1000
  # Two pods with one token would take the seat from each other.
  podReplacementPolicy: Failed
  template: {{- $pod | nindent 4 }}
{{- end }}
{{- end }}
