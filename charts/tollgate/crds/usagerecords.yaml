# Written by `cargo chart`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    tollgate.dev/version: "0.1.0"
  name: usagerecords.tollgate.dev
spec:
  group: tollgate.dev
  names:
    kind: UsageRecord
    plural: usagerecords
    singular: usagerecord
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.day
      name: Day
      type: string
    - jsonPath: .spec.of
      name: Of
      type: string
    - jsonPath: .spec.version
      name: Version
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A part of one day's usage. Only Tollgate writes it, and `tollgate usage` reads
          it.
        properties:
          spec:
            description: One part of one day's usage.
            properties:
              data:
                description: JSON, compressed with zlib and written in base64.
                type: string
              day:
                description: The day in UTC, such as 2027-01-31.
                type: string
              of:
                description: "Whose usage it holds: namespaces, quotas or labels. Or gaps, for the times that nobody observed."
                type: string
              part:
                description: Which of that day's records of its sort it is, from 0.
                format: int64
                type: integer
              version:
                description: The version of the format of data.
                format: int64
                type: integer
            required:
            - data
            - day
            - of
            - part
            - version
            type: object
        required:
        - spec
        title: UsageRecord
        type: object
    served: true
    storage: true
