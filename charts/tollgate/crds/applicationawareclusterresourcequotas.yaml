# Written by `cargo chart`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    tollgate.dev/version: "0.1.0"
  name: applicationawareclusterresourcequotas.aaq.kubevirt.io
spec:
  group: aaq.kubevirt.io
  names:
    kind: ApplicationAwareClusterResourceQuota
    plural: applicationawareclusterresourcequotas
    shortNames:
    - acrq
    - acrqs
    singular: applicationawareclusterresourcequota
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Enforced")].status
      name: Enforced
      type: string
    - jsonPath: .status.summary
      name: Used/Limit
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Limits what several namespaces consume together.
        properties:
          spec:
            description: Limits, and the namespaces that share them.
            properties:
              quota:
                description: Limits, and the objects that they apply to.
                properties:
                  hard:
                    additionalProperties:
                      nullable: true
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: >-
                      The limit for each resource, named as in a ResourceQuota, or cpu/vmi,
                      memory/vmi or instances/vmi.
                    nullable: true
                    type: object
                  scopeSelector:
                    description: Further scopes that an object must all match, with operators and values.
                    nullable: true
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              type: string
                            scopeName:
                              type: string
                            values:
                              items:
                                type: string
                              nullable: true
                              type: array
                          required:
                          - operator
                          - scopeName
                          type: object
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-map-type: atomic
                  scopes:
                    description: Scopes that an object must all match to be counted.
                    items:
                      type: string
                    nullable: true
                    type: array
                type: object
              selector:
                description: A namespace must match both the labels and the annotations.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  labels:
                    description: >-
                      A label selector is a label query over a set of resources. The result of
                      matchLabels and matchExpressions are ANDed. An empty label selector matches all
                      objects. A null label selector matches no objects.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                type: object
            required:
            - quota
            - selector
            type: object
          status:
            description: What every kind of quota says about itself.
            nullable: true
            properties:
              conditions:
                description: >-
                  Enforced, Chargeable, Exclusive, Bounded, WithinLimits and Proven. One that is
                  False says what defeats the quota.
                items:
                  properties:
                    lastHeartbeatTime:
                      format: date-time
                      nullable: true
                      type: string
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      nullable: true
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      nullable: true
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      type: string
                  required:
                  - status
                  - type
                  type: object
                nullable: true
                type: array
              grants:
                description: >-
                  The grants that have not ended, 50 at most. The limits in force include those
                  that have started.
                items:
                  properties:
                    extra:
                      additionalProperties:
                        nullable: true
                        pattern: >-
                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      type: object
                    from:
                      nullable: true
                      type: string
                    name:
                      description: That of the Grant.
                      type: string
                    until:
                      type: string
                  required:
                  - extra
                  - name
                  - until
                  type: object
                nullable: true
                type: array
              kept:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: >-
                  What is kept besides for pods that replace others, and for groups that are
                  being released.
                nullable: true
                type: object
              keptFor:
                description: The workloads that it is kept for, 50 at most.
                items:
                  properties:
                    amounts:
                      additionalProperties:
                        nullable: true
                        pattern: >-
                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      type: object
                    namespace:
                      type: string
                    until:
                      description: When the last of it is freed, unless a pod takes it first.
                      type: string
                    workload:
                      description: Such as deployment/web.
                      type: string
                  required:
                  - amounts
                  - namespace
                  - until
                  - workload
                  type: object
                nullable: true
                type: array
              levels:
                description: "Only in the copy of a SharedQuota: the nodes from the root of its tree down to itself."
                items:
                  description: The limits in force at one node.
                  properties:
                    audit:
                      default: false
                      description: It holds and refuses nothing.
                      type: boolean
                    eachNamespace:
                      additionalProperties:
                        nullable: true
                        pattern: >-
                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      default: {}
                      type: object
                    guaranteed:
                      additionalProperties:
                        nullable: true
                        pattern: >-
                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      default: {}
                      type: object
                    hard:
                      additionalProperties:
                        nullable: true
                        pattern: >-
                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      default: {}
                      type: object
                    name:
                      default: ""
                      type: string
                  type: object
                nullable: true
                type: array
              namespaces:
                description: Each selected namespace's part, unless `trimmed` says otherwise.
                items:
                  properties:
                    namespace:
                      type: string
                    status:
                      properties:
                        hard:
                          additionalProperties:
                            nullable: true
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The limits in force.
                          nullable: true
                          type: object
                        used:
                          additionalProperties:
                            nullable: true
                            pattern: >-
                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: What is in use under each limit. Waiting pods are not counted.
                          nullable: true
                          type: object
                      type: object
                  required:
                  - namespace
                  - status
                  type: object
                nullable: true
                type: array
              reserved:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: >-
                  What is kept besides for writes that were let in and have not arrived. It is
                  freed within 40 s.
                nullable: true
                type: object
              summary:
                description: Used and limit for each resource, on one line.
                nullable: true
                type: string
              total:
                properties:
                  hard:
                    additionalProperties:
                      nullable: true
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: The limits in force.
                    nullable: true
                    type: object
                  used:
                    additionalProperties:
                      nullable: true
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: What is in use under each limit. Waiting pods are not counted.
                    nullable: true
                    type: object
                type: object
              trimmed:
                description: What this status leaves out, if anything.
                nullable: true
                type: string
              waived:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: What CDI's workers and helper claims use besides, free of charge.
                nullable: true
                type: object
            required:
            - total
            type: object
        required:
        - spec
        title: ClusterQuota
        type: object
    served: true
    storage: true
    subresources:
      status: {}
