//! Where protobuf has each field that the views of pods and claims read. Kubernetes never renumbers one.

use super::Shape;
use super::Type::{Flag, Inline, List, Map, Message, Number, Optional, Quantity, Text, Time};

pub const STATUS: Shape = &[(3, "message", Text), (6, "code", Number)];

const META: Shape = &[
    (1, "name", Text),
    (2, "generateName", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (7, "generation", Number),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (10, "deletionGracePeriodSeconds", Optional(&Number)),
    (11, "labels", Map(&Text)),
    (12, "annotations", Map(&Text)),
    (13, "ownerReferences", List(&Message(OWNER))),
    (14, "finalizers", List(&Text)),
];

const OWNER: Shape =
    &[(1, "kind", Text), (3, "name", Text), (4, "uid", Text), (5, "apiVersion", Text), (6, "controller", Flag)];

const REQUIREMENTS: Shape = &[(1, "limits", Map(&Quantity)), (2, "requests", Map(&Quantity))];

pub const POD: Shape =
    &[(1, "metadata", Message(META)), (2, "spec", Message(POD_SPEC)), (3, "status", Message(POD_STATUS))];

const POD_SPEC: Shape = &[
    (1, "volumes", List(&Message(VOLUME))),
    (2, "containers", List(&Message(CONTAINER))),
    (4, "terminationGracePeriodSeconds", Optional(&Number)),
    (5, "activeDeadlineSeconds", Optional(&Number)),
    (7, "nodeSelector", Map(&Text)),
    (10, "nodeName", Text),
    (18, "affinity", Message(AFFINITY)),
    (20, "initContainers", List(&Message(CONTAINER))),
    (24, "priorityClassName", Text),
    (25, "priority", Number),
    (32, "overhead", Map(&Quantity)),
    (38, "schedulingGates", List(&Message(&[(1, "name", Text)]))),
    (39, "resourceClaims", List(&Message(POD_CLAIM))),
    (40, "resources", Message(REQUIREMENTS)),
];

const CONTAINER: Shape = &[
    (1, "name", Text),
    (2, "image", Text),
    (3, "command", List(&Text)),
    (4, "args", List(&Text)),
    (8, "resources", Message(REQUIREMENTS)),
    (24, "restartPolicy", Text),
];

const POD_CLAIM: Shape =
    &[(1, "name", Text), (3, "resourceClaimName", Optional(&Text)), (4, "resourceClaimTemplateName", Optional(&Text))];

const VOLUME: Shape = &[(1, "name", Text), (2, "", Inline(VOLUME_SOURCE))];

const VOLUME_SOURCE: Shape = &[
    (10, "persistentVolumeClaim", Message(&[(1, "claimName", Text)])),
    (29, "ephemeral", Message(&[(1, "volumeClaimTemplate", Message(CLAIM))])),
];

const AFFINITY: Shape = &[
    (1, "nodeAffinity", Message(&[(1, REQUIRED, Message(NODE_SELECTOR))])),
    (2, "podAffinity", Message(POD_TERMS)),
    (3, "podAntiAffinity", Message(POD_TERMS)),
];

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const NODE_SELECTOR: Shape = &[(1, "nodeSelectorTerms", List(&Message(NODE_TERM)))];
const NODE_TERM: Shape =
    &[(1, "matchExpressions", List(&Message(EXPRESSION))), (2, "matchFields", List(&Message(EXPRESSION)))];
const EXPRESSION: Shape = &[(1, "key", Text), (2, "operator", Text), (3, "values", List(&Text))];

const POD_TERMS: Shape = &[
    (1, REQUIRED, List(&Message(POD_TERM))),
    (
        2,
        "preferredDuringSchedulingIgnoredDuringExecution",
        List(&Message(&[(2, "podAffinityTerm", Message(POD_TERM))])),
    ),
];

const POD_TERM: Shape = &[(2, "namespaces", List(&Text)), (4, "namespaceSelector", Message(&[]))];

const POD_STATUS: Shape = &[
    (1, "phase", Text),
    (2, "conditions", List(&Message(CONDITION))),
    (8, "containerStatuses", List(&Message(CONTAINER_STATUS))),
    (9, "qosClass", Text),
    (10, "initContainerStatuses", List(&Message(CONTAINER_STATUS))),
    (15, "resourceClaimStatuses", List(&Message(&[(1, "name", Text), (2, "resourceClaimName", Optional(&Text))]))),
];

const CONDITION: Shape =
    &[(1, "type", Text), (4, "lastTransitionTime", Time), (5, "reason", Text), (7, "observedGeneration", Number)];

const CONTAINER_STATUS: Shape =
    &[(1, "name", Text), (10, "allocatedResources", Map(&Quantity)), (11, "resources", Message(REQUIREMENTS))];

pub const CLAIM: Shape =
    &[(1, "metadata", Message(META)), (2, "spec", Message(CLAIM_SPEC)), (3, "status", Message(CLAIM_STATUS))];

const CLAIM_SPEC: Shape = &[
    (1, "accessModes", List(&Text)),
    (2, "resources", Message(REQUIREMENTS)),
    (3, "volumeName", Text),
    (5, "storageClassName", Optional(&Text)),
    (6, "volumeMode", Optional(&Text)),
    (7, "dataSource", Message(SOURCE)),
    (8, "dataSourceRef", Message(SOURCE)),
    (9, "volumeAttributesClassName", Optional(&Text)),
];

const SOURCE: Shape = &[(1, "apiGroup", Optional(&Text)), (2, "kind", Text), (3, "name", Text)];

const CLAIM_STATUS: Shape = &[
    (1, "phase", Text),
    (3, "capacity", Map(&Quantity)),
    (5, "allocatedResources", Map(&Quantity)),
    (8, "currentVolumeAttributesClassName", Optional(&Text)),
    (9, "modifyVolumeStatus", Message(&[(1, "targetVolumeAttributesClassName", Text)])),
];
