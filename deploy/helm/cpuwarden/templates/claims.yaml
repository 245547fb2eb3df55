{{- /* Kubelet cannot finish deleting a pod with a claim once its node has no agent. */}}
{{- if and (eq .Values.step "remove") (.Capabilities.APIVersions.Has "resource.k8s.io/v1/ResourceClaim") }}
{{- range (lookup "resource.k8s.io/v1" "ResourceClaim" "" "").items }}
  {{- $claim := . }}
  {{- range dig "status" "allocation" "devices" "results" (list) . }}
    {{- if eq .driver "cpuwarden" }}
      {{- fail (printf "the claim %s/%s has CPUs from cpuwarden; delete the pods with claims before you remove it" $claim.metadata.namespace $claim.metadata.name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
