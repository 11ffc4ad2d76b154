# Written by `cargo chart`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    tollgate.dev/version: "0.1.0"
  name: sharedquotas.tollgate.dev
spec:
  group: tollgate.dev
  names:
    kind: SharedQuota
    plural: sharedquotas
    shortNames:
    - shq
    - shqs
    singular: sharedquota
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.parent
      name: Parent
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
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
        description: >-
          A node in a tree of quotas. It may be guaranteed a share, and lends what it
          does not use.
        properties:
          spec:
            description: One node of a tree of quotas.
            properties:
              eachNamespace:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: >-
                  A limit for each of its namespaces alone, unless a quota in that namespace
                  names the resource.
                nullable: true
                type: object
              guaranteed:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: >-
                  Always there for it. While it lies idle, reclaimable work of other nodes may
                  use it.
                nullable: true
                type: object
              hard:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Never passed, by it and all below it together.
                nullable: true
                type: object
              namespaceSelector:
                description: >-
                  Selects among the namespaces of the nearest ancestor that has a selector. With
                  none, it has only its children's.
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
              parent:
                description: The SharedQuota above it. A root has none.
                nullable: true
                type: string
              weight:
                description: >-
                  Its part of the room that is guaranteed to nobody, beside its siblings. From 1
                  to 1000, and by default 1.
                format: int64
                nullable: true
                type: integer
            type: object
          status:
            description: What every kind of quota says about itself.
            nullable: true
            properties:
              borrowed:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: What it uses beyond its guarantee.
                nullable: true
                type: object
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
              hard:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The limits in force.
                nullable: true
                type: object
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
              observedGeneration:
                format: int64
                nullable: true
                type: integer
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
              used:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: What is in use under each limit. Waiting pods are not counted.
                nullable: true
                type: object
              waived:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: What CDI's workers and helper claims use besides, free of charge.
                nullable: true
                type: object
            type: object
        required:
        - spec
        title: SharedQuota
        type: object
    served: true
    storage: true
    subresources:
      status: {}
