# Written by `cargo chart`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    tollgate.dev/version: "0.1.0"
  name: grants.tollgate.dev
spec:
  group: tollgate.dev
  names:
    kind: Grant
    plural: grants
    singular: grant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.quota.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.quota.name
      name: Quota
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Raises a quota's limits for a time, and leaves the quota itself as it is.
        properties:
          spec:
            description: What is added to which quota, and for how long.
            properties:
              extra:
                additionalProperties:
                  nullable: true
                  pattern: >-
                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Added to the hard limits that the quota already has.
                type: object
              from:
                description: When it starts. By default, at once.
                format: date-time
                nullable: true
                type: string
              quota:
                description: The quota that is raised.
                properties:
                  kind:
                    description: >-
                      ApplicationAwareResourceQuota, ApplicationAwareClusterResourceQuota or
                      SharedQuota.
                    type: string
                  name:
                    type: string
                  namespace:
                    description: Only for the first of those.
                    nullable: true
                    type: string
                required:
                - kind
                - name
                type: object
              reason:
                description: Why it was given.
                nullable: true
                type: string
              until:
                description: When it ends. That lowers the limits, and stops nothing.
                format: date-time
                type: string
            required:
            - extra
            - quota
            - until
            type: object
          status:
            nullable: true
            properties:
              conditions:
                description: Ready. Its reason is Active or Scheduled, or says why the grant has no effect.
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
              observedGeneration:
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: Grant
        type: object
    served: true
    storage: true
    subresources:
      status: {}
