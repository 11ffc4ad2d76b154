# Written by `cargo chart`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    tollgate.dev/version: "0.1.0"
  name: applicationawareresourcequotas.aaq.kubevirt.io
spec:
  group: aaq.kubevirt.io
  names:
    kind: ApplicationAwareResourceQuota
    plural: applicationawareresourcequotas
    shortNames:
    - arq
    - arqs
    singular: applicationawareresourcequota
  scope: Namespaced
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
        description: Limits what a namespace consumes. A pod that does not fit waits.
        properties:
          spec:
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
        title: NamespaceQuota
        type: object
    served: true
    storage: true
    subresources:
      status: {}
