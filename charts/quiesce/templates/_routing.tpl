{{/*
A webhook's Service selects a label that the replicas set. Narrowing a live Service to it while no running Pod has it
would leave no endpoints, and for good if the rollout fails. So such a Service stays as it is, until the next upgrade.
Takes the Service, and edits it in place.
*/}}
{{- define "quiesce.keepEndpoints" -}}
{{- $service := . -}}
{{- $live := lookup "v1" "Service" .metadata.namespace .metadata.name -}}
{{- $selector := dig "spec" "selector" dict $live -}}
{{- if and $selector (not (deepEqual $selector .spec.selector)) -}}
  {{- $selected := dict "live" 0 "wanted" 0 -}}
  {{- range $pod := (lookup "v1" "Pod" .metadata.namespace "").items -}}
    {{- range $which, $labels := dict "live" $selector "wanted" $service.spec.selector -}}
      {{- $own := $pod.metadata.labels | default dict -}}
      {{- if deepEqual (merge (deepCopy $labels) $own) $own }}{{ $_ := set $selected $which 1 }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- if and $selected.live (not $selected.wanted) -}}
    {{- $_ := set .spec "selector" $selector -}}
    {{- $_ := set .spec "publishNotReadyAddresses" ($live.spec.publishNotReadyAddresses | default false) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
