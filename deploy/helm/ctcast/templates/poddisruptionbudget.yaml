apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "ctcast.metadata" (list . dict) | nindent 2 }}
spec:
  maxUnavailable: 1
  # A pipeline whose source is down must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "ctcast.selector" . | nindent 6 }}
