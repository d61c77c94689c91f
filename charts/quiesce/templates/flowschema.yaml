{{- $flow := .Values.flowSchema | default dict }}
{{- if and $flow.enabled (or .Values.controllers .Values.operator.sources) }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{- include "quiesce.metadata" (list . (printf "%s.%s.leases" .Release.Namespace (include "quiesce.fullname" .)) "") | nindent 2 }}
spec:
  priorityLevelConfiguration:
    name: {{ $flow.priorityLevel | default "leader-election" | quote }}
  matchingPrecedence: {{ $flow.matchingPrecedence | default 1000 }}
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "quiesce.serviceAccount" . | quote }}
            namespace: {{ quote .Release.Namespace }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: ["*"]
          namespaces: [{{ quote .Release.Namespace }}]
{{- end }}
