# Written by charts/generate.py. Do not edit.
certificateRules:
  cluster:
  - apiGroups:
    - admissionregistration.k8s.io
    resourceNames:
    - placeholder-release.placeholder-namespace
    resources:
    - validatingwebhookconfigurations
    verbs:
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - apiextensions.k8s.io
    resourceNames:
    - systemconfigurations.dataworkflowservices.github.io
    resources:
    - customresourcedefinitions
    verbs:
    - get
    - list
    - patch
    - watch
  home:
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - create
  - apiGroups:
    - ""
    resourceNames:
    - placeholder-release-webhook-cert
    resources:
    - secrets
    verbs:
    - get
    - list
    - patch
    - watch
  watched: []
crds:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: storages.dataworkflowservices.github.io
  spec:
    group: dataworkflowservices.github.io
    names:
      kind: Storage
      listKind: StorageList
      plural: storages
      singular: storage
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .spec.state
        name: State
        type: string
      - jsonPath: .status.status
        name: Status
        type: string
      - jsonPath: .spec.mode
        name: Mode
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1alpha6
      schema:
        openAPIV3Schema:
          description: One storage node. Its spec is the administrator's, and its
            status the storage driver's.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                mode:
                  default: Live
                  enum:
                  - Live
                  - Testing
                  type: string
                state:
                  default: Enabled
                  enum:
                  - Disabled
                  - Enabled
                  type: string
              type: object
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
          required:
          - spec
          type: object
      served: true
      storage: false
      subresources:
        status: {}
    - additionalPrinterColumns:
      - jsonPath: .spec.state
        name: State
        type: string
      - jsonPath: .status.status
        name: Status
        type: string
      - jsonPath: .spec.mode
        name: Mode
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1alpha7
      schema:
        openAPIV3Schema:
          description: One storage node. Its spec is the administrator's, and its
            status the storage driver's.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                mode:
                  default: Live
                  enum:
                  - Live
                  - Testing
                  type: string
                state:
                  default: Enabled
                  enum:
                  - Disabled
                  - Enabled
                  type: string
              type: object
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: systemconfigurations.dataworkflowservices.github.io
  spec:
    conversion:
      strategy: Webhook
      webhook:
        clientConfig:
          service:
            name: placeholder-release-conversion
            namespace: placeholder-namespace
            path: /convert
            port: 443
        conversionReviewVersions:
        - v1
    group: dataworkflowservices.github.io
    names:
      kind: SystemConfiguration
      listKind: SystemConfigurationList
      plural: systemconfigurations
      singular: systemconfiguration
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.ready
        name: Ready
        type: boolean
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      deprecated: true
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: The storage and compute nodes of one HPC system.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: computeNodes names every compute node, attached or not.
              properties:
                computeNodes:
                  items:
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  type: array
                ports:
                  items:
                    x-kubernetes-int-or-string: true
                  type: array
                storageNodes:
                  items:
                    description: A storage node, and the compute nodes that are wired
                      to it.
                    properties:
                      computesAccess:
                        items:
                          description: A compute node, and its slot on the storage
                            node.
                          properties:
                            index:
                              type: integer
                            name:
                              type: string
                          required:
                          - name
                          - index
                          type: object
                        type: array
                      name:
                        type: string
                      type:
                        type: string
                    required:
                    - name
                    - type
                    type: object
                  type: array
              type: object
            status:
              properties:
                ready:
                  type: boolean
              required:
              - ready
              type: object
          type: object
      served: true
      storage: false
      subresources:
        status: {}
    - additionalPrinterColumns:
      - jsonPath: .status.ready
        name: Ready
        type: boolean
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      deprecated: true
      name: v1alpha2
      schema:
        openAPIV3Schema:
          description: The storage and compute nodes of one HPC system.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: computeNodes is the earlier form of this version. It is
                accepted, and becomes externalComputeNodes.
              properties:
                computeNodes:
                  items:
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  type: array
                externalComputeNodes:
                  items:
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  type: array
                ports:
                  items:
                    x-kubernetes-int-or-string: true
                  type: array
                portsCooldownInSeconds:
                  default: 60
                  type: integer
                storageNodes:
                  items:
                    description: A storage node, and the compute nodes that are wired
                      to it.
                    properties:
                      computesAccess:
                        items:
                          description: A compute node, and its slot on the storage
                            node.
                          properties:
                            index:
                              type: integer
                            name:
                              type: string
                          required:
                          - name
                          - index
                          type: object
                        type: array
                      name:
                        type: string
                      type:
                        type: string
                    required:
                    - name
                    - type
                    type: object
                  type: array
              type: object
            status:
              properties:
                error:
                  properties:
                    debugMessage:
                      type: string
                    severity:
                      enum:
                      - Fatal
                      - Major
                      - Minor
                      type: string
                    type:
                      enum:
                      - Internal
                      - User
                      - WLM
                      type: string
                    userMessage:
                      type: string
                  required:
                  - debugMessage
                  - type
                  - severity
                  type: object
                ready:
                  type: boolean
              required:
              - ready
              type: object
          type: object
      served: true
      storage: false
      subresources:
        status: {}
    - additionalPrinterColumns:
      - jsonPath: .status.ready
        name: Ready
        type: boolean
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1alpha6
      schema:
        openAPIV3Schema:
          description: The storage and compute nodes of one HPC system.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: 'Each compute node is named once: under its storage node,
                or as an external one.'
              properties:
                externalComputeNodes:
                  items:
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  type: array
                ports:
                  items:
                    x-kubernetes-int-or-string: true
                  type: array
                portsCooldownInSeconds:
                  default: 60
                  type: integer
                storageNodes:
                  items:
                    description: A storage node, and the compute nodes that are wired
                      to it.
                    properties:
                      computesAccess:
                        items:
                          description: A compute node, and its slot on the storage
                            node.
                          properties:
                            index:
                              type: integer
                            name:
                              type: string
                          required:
                          - name
                          - index
                          type: object
                        type: array
                      name:
                        type: string
                      type:
                        type: string
                    required:
                    - name
                    - type
                    type: object
                  type: array
              type: object
            status:
              properties:
                error:
                  properties:
                    debugMessage:
                      type: string
                    severity:
                      enum:
                      - Fatal
                      - Major
                      - Minor
                      type: string
                    type:
                      enum:
                      - Internal
                      - User
                      - WLM
                      type: string
                    userMessage:
                      type: string
                  required:
                  - debugMessage
                  - type
                  - severity
                  type: object
                ready:
                  type: boolean
              required:
              - ready
              type: object
          type: object
      served: true
      storage: false
      subresources:
        status: {}
    - additionalPrinterColumns:
      - jsonPath: .status.ready
        name: Ready
        type: boolean
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1alpha7
      schema:
        openAPIV3Schema:
          description: The storage and compute nodes of one HPC system.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: 'Each compute node is named once: under its storage node,
                or as an external one.'
              properties:
                externalComputeNodes:
                  items:
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  type: array
                ports:
                  items:
                    x-kubernetes-int-or-string: true
                  type: array
                portsCooldownInSeconds:
                  default: 60
                  type: integer
                storageNodes:
                  items:
                    description: A storage node, and the compute nodes that are wired
                      to it.
                    properties:
                      computesAccess:
                        items:
                          description: A compute node, and its slot on the storage
                            node.
                          properties:
                            index:
                              type: integer
                            name:
                              type: string
                          required:
                          - name
                          - index
                          type: object
                        type: array
                      name:
                        type: string
                      type:
                        type: string
                    required:
                    - name
                    - type
                    type: object
                  type: array
              type: object
            status:
              properties:
                error:
                  properties:
                    debugMessage:
                      type: string
                    severity:
                      enum:
                      - Fatal
                      - Major
                      - Minor
                      type: string
                    type:
                      enum:
                      - Internal
                      - User
                      - WLM
                      type: string
                    userMessage:
                      type: string
                  required:
                  - debugMessage
                  - type
                  - severity
                  type: object
                ready:
                  type: boolean
              required:
              - ready
              type: object
          type: object
      served: true
      storage: true
      subresources:
        status: {}
flags:
- webhook-cert-lifetime
rules:
  cluster: []
  home:
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - pods/status
    verbs:
    - patch
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  watched:
  - apiGroups:
    - dataworkflowservices.github.io
    resources:
    - storages
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - dataworkflowservices.github.io
    resources:
    - systemconfigurations
    verbs:
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - dataworkflowservices.github.io
    resources:
    - systemconfigurations/finalizers
    verbs:
    - update
  - apiGroups:
    - dataworkflowservices.github.io
    resources:
    - systemconfigurations/status
    verbs:
    - patch
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
    - get
    - patch
sharded: false
webhooks:
- apiVersion: v1
  kind: Service
  metadata:
    name: placeholder-release-webhook
    namespace: placeholder-namespace
  spec:
    ports:
    - name: webhook
      port: 443
      targetPort: 9443
    publishNotReadyAddresses: true
    selector:
      quiesce.dev/admission: "true"
      quiesce.dev/webhooks: placeholder-release
- apiVersion: v1
  kind: Service
  metadata:
    name: placeholder-release-conversion
    namespace: placeholder-namespace
  spec:
    ports:
    - name: webhook
      port: 443
      targetPort: 9443
    publishNotReadyAddresses: true
    selector:
      quiesce.dev/conversion: "true"
      quiesce.dev/webhooks: placeholder-release
- apiVersion: cert-manager.io/v1
  kind: Issuer
  metadata:
    name: placeholder-release-webhook
    namespace: placeholder-namespace
  spec:
    selfSigned: {}
- apiVersion: cert-manager.io/v1
  kind: Certificate
  metadata:
    name: placeholder-release-webhook
    namespace: placeholder-namespace
  spec:
    dnsNames:
    - placeholder-release-webhook.placeholder-namespace.svc
    - placeholder-release-conversion.placeholder-namespace.svc
    issuerRef:
      name: placeholder-release-webhook
    secretName: placeholder-release-webhook-cert
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    name: placeholder-release.placeholder-namespace
  webhooks:
  - admissionReviewVersions:
    - v1
    - v1beta1
    clientConfig:
      service:
        name: placeholder-release-webhook
        namespace: placeholder-namespace
        path: /validate-dataworkflowservices-github-io-v1alpha7-systemconfiguration
        port: 443
    failurePolicy: Fail
    matchPolicy: Equivalent
    name: validation.systemconfiguration.dataworkflowservices.github.io
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values:
        - placeholder-watched
    rules:
    - apiGroups:
      - dataworkflowservices.github.io
      apiVersions:
      - v1alpha7
      operations:
      - CREATE
      - UPDATE
      resources:
      - systemconfigurations
    sideEffects: None
    timeoutSeconds: 10
