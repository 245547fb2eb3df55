{{- /* deploy/base/daemonset.yaml gives the reasons, and tests/chart holds the two the same. */}}
{{- range include "cpuwarden.pools" . | fromJsonArray }}
{{- $image := printf "%s:%s" .image.repository (.image.tag | default $.Chart.AppVersion) }}
{{- $settings := include "cpuwarden.settings" . }}
{{- /* Running agents would all take up an edit at once. Under a new name it rolls out. */}}
{{- $configName := printf "%s-%s" .fullName (sha256sum $settings | trunc 10) }}
{{- $taint := without (compact (list .taint)) "ignore" | first }}
{{- $taintKey := and $taint .taintKey | empty | ternary (list) (list (print "--taint-key=" .taintKey)) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $configName }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "cpuwarden.labels" $ | nindent 4 }}
data:
  config.yaml: |
    {{- $settings | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .fullName }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "cpuwarden.labels" $ | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cpuwarden
      cpuwarden/pool: {{ .name | quote }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ toJson .maxUnavailable }}}
  template:
    metadata:
      labels:
        {{- include "cpuwarden.labels" $ | nindent 8 }}
        cpuwarden/pool: {{ .name | quote }}
    spec:
      serviceAccountName: cpuwarden
      priorityClassName: system-node-critical
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      {{- if first .terms }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              {{- range .terms }}
              - matchExpressions: {{ toJson . }}
              {{- end }}
      {{- end }}
      {{- with .imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      hostPID: true
      hostNetwork: true
      enableServiceLinks: false
      {{- if eq .step "remove" }}
      initContainers:
        - name: uninstall
          image: {{ $image | quote }}
          imagePullPolicy: {{ .image.pullPolicy }}
          command: [cpuwarden, uninstall]
          {{- $args := .extraArgs | default list }}
          {{- if $taint }}
          {{- $args = concat (list "--node-name=$(NODE_NAME)" (print "--taint=" $taint)) $taintKey $args }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          {{- end }}
          {{- if or .settings $args }}
          args: {{ concat (list "--config" "/etc/cpuwarden/config.yaml") $args | toJson }}
          {{- end }}
          {{- include "cpuwarden.privileged" . | nindent 10 }}
      containers:
        - name: done
          image: {{ $image | quote }}
          imagePullPolicy: {{ .image.pullPolicy }}
          command: [sleep, infinity]
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- else }}
      containers:
        - name: agent
          image: {{ $image | quote }}
          imagePullPolicy: {{ .image.pullPolicy }}
          command:
            - cpuwarden
            - agent
            - --config
            - /etc/cpuwarden/config.yaml
            - --node-name
            - $(NODE_NAME)
            - --metrics-address
            - "[$(HOST_IP)]:9743"
            - --on-mismatch
            - observe
            - --on-bad-settings
            - keep
          args:
            {{- if eq .step "observe" }}
            - --observe
            {{- else }}
            - --allocator
            - {{ eq .step "follow-kubelet" | ternary "kubelet" "agent" }}
            {{- end }}
            {{- if eq .step "dra" }}
            - --dra
            {{- end }}
            {{- with $taint }}
            - --taint={{ . }}
            {{- end }}
            {{- range $taintKey }}
            - {{ . }}
            {{- end }}
            {{- /* Values that are kept from an older release have no such key. */}}
            {{- if eq (toJson .gate) "false" }}
            - --gate=false
            {{- end }}
            {{- range .shields }}
            - --shield={{ . }}
            {{- end }}
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          ports:
            - {name: metrics, containerPort: 9743}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 5
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 10
          {{- include "cpuwarden.privileged" . | nindent 10 }}
      {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $configName }}}}
        - {name: state, hostPath: {path: /run/cpuwarden, type: DirectoryOrCreate}}
        - {name: bpf, hostPath: {path: /sys/fs/bpf, type: Directory}}
{{- end }}
