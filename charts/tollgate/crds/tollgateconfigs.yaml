# Written by `cargo chart`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    tollgate.dev/version: "0.1.0"
  name: tollgateconfigs.tollgate.dev
spec:
  group: tollgate.dev
  names:
    kind: TollgateConfig
    plural: tollgateconfigs
    singular: tollgateconfig
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Optional settings for Tollgate. It must be named tollgate.
        properties:
          spec:
            description: Tollgate's own settings.
            properties:
              claims:
                nullable: true
                properties:
                  hostPath:
                    description: >-
                      What happens to a pod that reaches a hostPath volume through a claim. By
                      default Warn.
                    enum:
                    - Warn
                    - Allow
                    - Hold
                    - null
                    nullable: true
                    type: string
                  profiles:
                    description: Overrides for storage classes that have no StorageProfile.
                    items:
                      properties:
                        claimPropertySets:
                          description: What the class supports, best first.
                          items:
                            properties:
                              accessModes:
                                items:
                                  type: string
                                type: array
                              volumeMode:
                                description: Block or Filesystem.
                                type: string
                            required:
                            - accessModes
                            - volumeMode
                            type: object
                          nullable: true
                          type: array
                        filesystemOverhead:
                          description: A fraction such as "0.06", for where no CDIConfig gives one.
                          nullable: true
                          type: string
                        minimumSize:
                          nullable: true
                          pattern: >-
                            ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        storageClass:
                          type: string
                      required:
                      - storageClass
                      type: object
                    nullable: true
                    type: array
                  protection:
                    description: What happens to the delete of a claim that is in use. By default Postpone.
                    enum:
                    - Warn
                    - "Off"
                    - Postpone
                    - Refuse
                    - null
                    nullable: true
                    type: string
                  rendering:
                    description: >-
                      Whether labelled claims get their class, modes and size filled in. By default
                      Enabled.
                    enum:
                    - Enabled
                    - Disabled
                    - null
                    nullable: true
                    type: string
                type: object
              queue:
                nullable: true
                properties:
                  keepRoomFor:
                    description: >-
                      The longest that a pod's room is kept for its replacement, up to 24h. By
                      default 2m, and 0s keeps none.
                    nullable: true
                    type: string
                  priorityClasses:
                    description: >-
                      The priority classes that count in the queue. By default those with a value
                      under 1000000000.
                    items:
                      type: string
                    nullable: true
                    type: array
                type: object
              reclaim:
                description: How borrowed room is taken back.
                nullable: true
                properties:
                  minimumRun:
                    description: Work that is younger than this is not evicted yet. Up to 24h, and by default 1m.
                    nullable: true
                    type: string
                  patience:
                    description: >-
                      The longest that a disruption budget or a grace period can delay an eviction.
                      From 1s to 24h, and by default 2m.
                    nullable: true
                    type: string
                type: object
              trusted:
                description: The users whose objects earn a discount.
                nullable: true
                properties:
                  cdi:
                    description: >-
                      By default the service account cdi-sa in namespace cdi and in Tollgate's own,
                      and the accounts in the ClusterRoleBinding cdi-sa.
                    items:
                      type: string
                    nullable: true
                    type: array
                  kubevirt:
                    description: >-
                      By default the service account kubevirt-controller in namespace kubevirt and in
                      Tollgate's own, and the accounts in the ClusterRoleBinding kubevirt-controller.
                    items:
                      type: string
                    nullable: true
                    type: array
                type: object
              usage:
                description: The records that `tollgate usage` reports from.
                nullable: true
                properties:
                  keepMonths:
                    description: >-
                      How long they are kept, up to 120. By default 13. With 0 none are written, and
                      none are deleted.
                    format: int64
                    nullable: true
                    type: integer
                type: object
              workers:
                description: Bounds on the CDI workers that are free.
                nullable: true
                properties:
                  maxPerNamespace:
                    description: >-
                      The most disks of one namespace whose unfinished workers are free. By default
                      10.
                    format: int32
                    nullable: true
                    type: integer
                  resources:
                    description: >-
                      The most that a free worker may ask for, as a whole pod. By default what the
                      CDIConfig gives workers.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          nullable: true
                          pattern: >-
                            ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        nullable: true
                        type: object
                      requests:
                        additionalProperties:
                          nullable: true
                          pattern: >-
                            ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        nullable: true
                        type: object
                    type: object
                type: object
            type: object
        required:
        - spec
        title: TollgateConfig
        type: object
    served: true
    storage: true
