"""The built-in kinds that most controllers use. Any other is one `Kind(...)` away."""

from quiesce.controller.kinds.kind import Kind

ConfigMap = Kind("v1", "ConfigMap")
Namespace = Kind("v1", "Namespace")
Node = Kind("v1", "Node")
PersistentVolumeClaim = Kind("v1", "PersistentVolumeClaim")
Pod = Kind("v1", "Pod")
Secret = Kind("v1", "Secret")
Service = Kind("v1", "Service")
ServiceAccount = Kind("v1", "ServiceAccount")
DaemonSet = Kind("apps/v1", "DaemonSet")
Deployment = Kind("apps/v1", "Deployment")
StatefulSet = Kind("apps/v1", "StatefulSet")
Job = Kind("batch/v1", "Job")
Event = Kind("events.k8s.io/v1", "Event")
Lease = Kind("coordination.k8s.io/v1", "Lease")
CustomResourceDefinition = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
