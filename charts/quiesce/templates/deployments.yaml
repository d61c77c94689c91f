{{- $name := include "quiesce.fullname" . }}
{{- $webhooks := (include "quiesce.plan" . | fromJson).webhooks }}
{{- $mounted := and $webhooks (ne .Values.webhooks.certificate "quiesce") }}
{{- $certDir := "/var/run/secrets/quiesce/webhook" }}
{{- $preStop := empty $webhooks | ternary 0 5 }}

{{- $args := concat (list "run") (.Values.operator.sources | default list) }}
{{- with .Values.controllers }}{{ $args = append $args (print "--controllers=" (sortAlpha . | join ",")) }}{{ end }}
{{- with .Values.watchNamespaces }}{{ $args = append $args (print "--namespace=" (sortAlpha . | join ",")) }}{{ end }}
{{- $args = concat $args (list
  (print "--leader-election-id=" $name)
  (print "--leader-election-namespace=" .Release.Namespace)
  (printf "--lease-duration=%ds" (int .Values.leaseDurationSeconds))
  (printf "--stuck-after=%ss" (include "quiesce.stuckAfter" .))
  (printf "--workers=%d" (int .Values.workers))
  (print "--log-level=" .Values.logLevel)
  "--metrics-bind-address=:8080"
  "--health-probe-bind-address=:8081"
  (print "--webhook-bind-address=" (.Values.webhooks.enabled | ternary ":9443" "0"))) }}
{{- if $mounted }}{{ $args = append $args (print "--webhook-cert-dir=" $certDir) }}{{ end }}
{{- range $flag, $value := .Values.flags }}
  {{- $args = append $args (printf "--%s=%s" $flag (kindIs "string" $value | ternary $value (toJson $value))) }}
{{- end }}

{{- range $workload := include "quiesce.workloads" . | fromJsonArray }}
{{- if eq .component "controller" }}
{{- $own := empty .key | ternary $args (append $args (print "--shard-key=" .key)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "quiesce.metadata" (list $ .name $.Release.Namespace .selector) | nindent 2 }}
spec:
  replicas: {{ int .replicas }}
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  # A new replica has full caches, and time to take up its partitions, before an old one drains.
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata: {{- include "quiesce.podMetadata" (list $ (merge (dict "quiesce.dev/webhooks" $name) .selector)) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "quiesce.serviceAccount" $ | quote }}
      {{- include "quiesce.podSpec" $ | nindent 6 }}
      # A blocked event loop hears SIGTERM late. Draining takes at most one lease duration, and closing down less than 10 s.
      terminationGracePeriodSeconds: {{ add $preStop (include "quiesce.stuckAfter" $) $.Values.leaseDurationSeconds 10 }}
      {{- with $.Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- $ours := dict "labelSelector" (dict "matchLabels" $workload.selector) "matchLabelKeys" (list "pod-template-hash") }}
        {{- range . }}
        - {{ hasKey . "labelSelector" | ternary . (merge (deepCopy .) $ours) | toYaml | nindent 10 | trim }}
        {{- end }}
      {{- end }}
      {{- with $.Values.initContainers }}
      initContainers: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: controller
          {{- include "quiesce.container" (dict "root" $ "args" $own "resources" .resources "port" "probes") | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 8080, protocol: TCP}
            - {name: probes, containerPort: 8081, protocol: TCP}
            {{- if $webhooks }}
            - {name: webhook, containerPort: 9443, protocol: TCP}
          # Reviews arrive until the Services have dropped this Pod.
          lifecycle:
            preStop:
              sleep: {seconds: {{ $preStop }}}
            {{- end }}
          {{- with $.Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $.Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $mounted }}
            - {name: webhook-cert, mountPath: {{ $certDir }}, readOnly: true}
            {{- end }}
            {{- with $.Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- include "quiesce.tmp" $ | nindent 8 }}
        {{- if $mounted }}
        - name: webhook-cert
          secret:
            secretName: {{ $.Values.webhooks.secretName | default (print $name "-webhook-cert") | quote }}
        {{- end }}
        {{- with $.Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if $.Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "quiesce.metadata" (list $ .name $.Release.Namespace .selector) | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $.Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
