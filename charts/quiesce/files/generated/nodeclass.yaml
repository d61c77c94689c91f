# Written by charts/generate.py. Do not edit.
certificateRules:
  cluster: []
  home: []
  watched: []
crds:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: awsnodetemplates.karpenter.k8s.aws
  spec:
    group: karpenter.k8s.aws
    names:
      categories:
      - karpenter
      kind: AWSNodeTemplate
      listKind: AWSNodeTemplateList
      plural: awsnodetemplates
      singular: awsnodetemplate
    scope: Cluster
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.conditions[?(@.type=="SubnetsReady")].reason
        name: Subnets
        type: string
      - jsonPath: .status.conditions[?(@.type=="SecurityGroupsReady")].reason
        name: SecurityGroups
        type: string
      - jsonPath: .status.conditions[?(@.type=="AMIsReady")].reason
        name: AMIs
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: The predecessor of EC2NodeClass.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: A selector's keys are tags, or `aws-ids`, `aws::ids`, `aws::name`
                and `aws::owners`.
              properties:
                amiFamily:
                  enum:
                  - AL2
                  - Bottlerocket
                  - Ubuntu
                  - Windows2019
                  - Windows2022
                  - Custom
                  type: string
                amiSelector:
                  additionalProperties:
                    type: string
                  type: object
                  x-kubernetes-validations:
                  - message: a key or a value is empty
                    rule: self.all(key, key != '' && self[key] != '')
                launchTemplate:
                  type: string
                securityGroupSelector:
                  additionalProperties:
                    type: string
                  type: object
                  x-kubernetes-validations:
                  - message: a key or a value is empty
                    rule: self.all(key, key != '' && self[key] != '')
                subnetSelector:
                  additionalProperties:
                    type: string
                  type: object
                  x-kubernetes-validations:
                  - message: a key or a value is empty
                    rule: self.all(key, key != '' && self[key] != '')
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-validations:
              - message: subnetSelector is required
                rule: has(self.subnetSelector) && size(self.subnetSelector) > 0
              - message: set either securityGroupSelector or launchTemplate
                rule: has(self.securityGroupSelector) != has(self.launchTemplate)
              - message: launchTemplate excludes amiSelector and amiFamily
                rule: '!has(self.launchTemplate) || !(has(self.amiSelector) || has(self.amiFamily))'
              - message: amiFamily Custom needs an amiSelector
                rule: '!has(self.amiFamily) || self.amiFamily != ''Custom'' || has(self.amiSelector)'
            status:
              description: What the selectors resolve to. The same cloud always gives
                the same lists, in the same order.
              properties:
                amis:
                  items:
                    description: The image for the instance types that meet its requirements.
                    properties:
                      deprecated:
                        type: boolean
                      id:
                        type: string
                      name:
                        type: string
                      requirements:
                        items:
                          description: What an instance type must be for an AMI to
                            run on it.
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                            values:
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                    required:
                    - id
                    - requirements
                    type: object
                  type: array
                conditions:
                  items:
                    description: One aspect of an object's state. Its time moves only
                      when its `status` does.
                    properties:
                      lastTransitionTime:
                        format: date-time
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      reason:
                        type: string
                      status:
                        enum:
                        - "False"
                        - "True"
                        - Unknown
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    - status
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                  - type
                  x-kubernetes-list-type: map
                securityGroups:
                  items:
                    description: A security group.
                    properties:
                      id:
                        type: string
                      name:
                        type: string
                    required:
                    - id
                    type: object
                  type: array
                subnets:
                  items:
                    description: A subnet, and its availability zone.
                    properties:
                      id:
                        type: string
                      zone:
                        type: string
                      zoneID:
                        type: string
                    required:
                    - id
                    - zone
                    type: object
                  type: array
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: ec2nodeclasses.karpenter.k8s.aws
  spec:
    group: karpenter.k8s.aws
    names:
      categories:
      - karpenter
      kind: EC2NodeClass
      listKind: EC2NodeClassList
      plural: ec2nodeclasses
      shortNames:
      - ec2nc
      - ec2ncs
      singular: ec2nodeclass
    scope: Cluster
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.conditions[?(@.type=="SubnetsReady")].reason
        name: Subnets
        type: string
      - jsonPath: .status.conditions[?(@.type=="SecurityGroupsReady")].reason
        name: SecurityGroups
        type: string
      - jsonPath: .status.conditions[?(@.type=="AMIsReady")].reason
        name: AMIs
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1
      schema:
        openAPIV3Schema:
          description: The subnets, security groups and AMIs that nodes may be launched
            with.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: Terms are ORed, and the parts of one term are ANDed.
              properties:
                amiFamily:
                  enum:
                  - AL2
                  - AL2023
                  - Bottlerocket
                  - Windows2019
                  - Windows2022
                  - Windows2025
                  - Custom
                  type: string
                amiSelectorTerms:
                  items:
                    description: The EKS images of `family@version`, one image by
                      id or SSM parameter, or a search.
                    properties:
                      alias:
                        maxLength: 30
                        pattern: ^([a-z0-9]+)@([-A-Za-z0-9_.]+)$
                        type: string
                      id:
                        pattern: ^ami-[0-9a-z]+$
                        type: string
                      name:
                        minLength: 1
                        type: string
                      owner:
                        minLength: 1
                        type: string
                      ssmParameter:
                        minLength: 1
                        type: string
                      tags:
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        minProperties: 1
                        type: object
                        x-kubernetes-validations:
                        - message: a key or a value is empty
                          rule: self.all(key, key != '' && self[key] != '')
                    type: object
                    x-kubernetes-validations:
                    - message: 'a term takes exactly one of: alias, id, ssmParameter,
                        name or tags'
                      rule: '[has(self.alias), has(self.id), has(self.ssmParameter),
                        has(self.name) || has(self.tags)].exists_one(given, given)'
                    - message: owner goes with name or tags
                      rule: '!has(self.owner) || has(self.name) || has(self.tags)'
                  maxItems: 30
                  minItems: 1
                  type: array
                securityGroupSelectorTerms:
                  items:
                    description: One security group by id, or all that have this name
                      or these tags.
                    properties:
                      id:
                        pattern: ^sg-[0-9a-z]+$
                        type: string
                      name:
                        minLength: 1
                        type: string
                      tags:
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        minProperties: 1
                        type: object
                        x-kubernetes-validations:
                        - message: a key or a value is empty
                          rule: self.all(key, key != '' && self[key] != '')
                    type: object
                    x-kubernetes-validations:
                    - message: 'a term takes exactly one of: id, name, tags'
                      rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(given,
                        given)'
                  maxItems: 30
                  minItems: 1
                  type: array
                subnetSelectorTerms:
                  items:
                    description: One subnet by id, or all that have these tags.
                    properties:
                      id:
                        pattern: ^subnet-[0-9a-z]+$
                        type: string
                      tags:
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        minProperties: 1
                        type: object
                        x-kubernetes-validations:
                        - message: a key or a value is empty
                          rule: self.all(key, key != '' && self[key] != '')
                    type: object
                    x-kubernetes-validations:
                    - message: 'a term takes exactly one of: id, tags'
                      rule: '[has(self.id), has(self.tags)].exists_one(given, given)'
                  maxItems: 30
                  minItems: 1
                  type: array
              required:
              - subnetSelectorTerms
              - securityGroupSelectorTerms
              - amiSelectorTerms
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-validations:
              - message: an alias must be the only AMI term
                rule: size(self.amiSelectorTerms) == 1 || !self.amiSelectorTerms.exists(term,
                  has(term.alias))
              - message: amiFamily is required without an alias
                rule: has(self.amiFamily) || self.amiSelectorTerms.exists(term, has(term.alias))
              - message: amiFamily must be Custom or the alias's family
                rule: '!has(self.amiFamily) || self.amiFamily == ''Custom'' || self.amiSelectorTerms.all(term,
                  !has(term.alias) || term.alias.startsWith(self.amiFamily.lowerAscii()
                  + ''@''))'
            status:
              description: What the selectors resolve to. The same cloud always gives
                the same lists, in the same order.
              properties:
                amis:
                  items:
                    description: The image for the instance types that meet its requirements.
                    properties:
                      deprecated:
                        type: boolean
                      id:
                        type: string
                      name:
                        type: string
                      requirements:
                        items:
                          description: What an instance type must be for an AMI to
                            run on it.
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                            values:
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                    required:
                    - id
                    - requirements
                    type: object
                  type: array
                conditions:
                  items:
                    description: One aspect of an object's state. Its time moves only
                      when its `status` does.
                    properties:
                      lastTransitionTime:
                        format: date-time
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      reason:
                        type: string
                      status:
                        enum:
                        - "False"
                        - "True"
                        - Unknown
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    - status
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                  - type
                  x-kubernetes-list-type: map
                securityGroups:
                  items:
                    description: A security group.
                    properties:
                      id:
                        type: string
                      name:
                        type: string
                    required:
                    - id
                    type: object
                  type: array
                subnets:
                  items:
                    description: A subnet, and its availability zone.
                    properties:
                      id:
                        type: string
                      zone:
                        type: string
                      zoneID:
                        type: string
                    required:
                    - id
                    - zone
                    type: object
                  type: array
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
      served: true
      storage: true
      subresources:
        status: {}
flags:
- nodeclass-refresh
rules:
  cluster:
  - apiGroups:
    - apiextensions.k8s.io
    resources:
    - customresourcedefinitions
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - karpenter.k8s.aws
    resources:
    - awsnodetemplates
    - ec2nodeclasses
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - karpenter.k8s.aws
    resources:
    - awsnodetemplates/status
    - ec2nodeclasses/status
    verbs:
    - patch
  home:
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
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
    - get
    - patch
sharded: false
webhooks: []
