{{- define "cpuwarden.labels" -}}
app.kubernetes.io/name: cpuwarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{- /* Names do not vary with the release: a node can have only one agent. */}}
{{- define "cpuwarden.metadata" -}}
name: cpuwarden
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "cpuwarden.labels" . | nindent 2 }}
{{- end }}

{{- /*
Each pool's whole values, as JSON, with the pool "default" last. A pool's `terms` keep it off the
nodes of those before it: a node must differ from each of their selectors in some label.
*/}}
{{- define "cpuwarden.pools" }}
{{- $pools := list }}
{{- $names := list }}
{{- $terms := list (list) }}
{{- range append (.Values.pools | default list) (dict "name" "default") }}
  {{- if has .name $names }}
    {{- fail (printf "two pools are called %q; the nodes of no pool are the pool \"default\"" .name) }}
  {{- end }}
  {{- $names = append $names .name }}
  {{- $pool := mergeOverwrite (deepCopy (omit $.Values "pools")) (deepCopy .) }}
  {{- $_ := set $pool "fullName" (eq .name "default" | ternary "cpuwarden" (printf "cpuwarden-%s" .name)) }}
  {{- if eq $.Values.step "remove" }}
    {{- $_ := set $pool "step" "remove" }}
  {{- end }}
  {{- $pools = append $pools (set $pool "terms" $terms) }}
  {{- $narrower := list }}
  {{- range $key, $value := .nodeSelector }}
    {{- range $terms }}
      {{- $narrower = append $narrower (append . (dict "key" $key "operator" "NotIn" "values" (list $value))) }}
    {{- end }}
  {{- end }}
  {{- $terms = $narrower }}
  {{- if gt (len $terms) 256 }}
    {{- fail "the pools' selectors need over 256 node affinity terms; select each pool by one label" }}
  {{- end }}
{{- end }}
{{- toJson $pools }}
{{- end }}

{{- /* A pool's config.yaml. */}}
{{- define "cpuwarden.settings" }}
{{- $settings := deepCopy (.settings | default dict) }}
{{- $options := $settings.cpuManagerPolicyOptions | default dict }}
{{- if and (has .step (list "allocate" "dra")) (not (hasKey $options "strict-cpu-reservation")) }}
  {{- $_ := set $settings "cpuManagerPolicyOptions" (set $options "strict-cpu-reservation" "true") }}
{{- end }}
{{- toYaml (merge (dict "apiVersion" "kubelet.config.k8s.io/v1beta1" "kind" "KubeletConfiguration") $settings) }}
{{- end }}

{{- /* What the agent and its uninstall both have. */}}
{{- define "cpuwarden.privileged" -}}
{{- with .resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  privileged: true
  readOnlyRootFilesystem: true
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: config, mountPath: /etc/cpuwarden, readOnly: true}
  - {name: state, mountPath: /run/cpuwarden}
  - {name: bpf, mountPath: /sys/fs/bpf, mountPropagation: Bidirectional}
{{- end }}

{{- define "cpuwarden.monitoringLabels" }}
{{- with .Values.monitoring.labels }}{{ toYaml . }}{{ end }}
{{- end }}
