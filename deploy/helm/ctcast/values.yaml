# ctcast's settings file, as text: give it with --set-file config=ctcast.yaml, or
# as a block under "config: |". It is not a map, because Helm would turn a column
# named no into false, and 010 into 8. It goes into a ConfigMap, so keep secrets out.
config: ""

# The name of a Secret that you have created. Each of its keys becomes a file in
# /run/secrets/ctcast, for settings such as source-password-file.
existingSecret: ""

# The pods share the pipelines through this Kafka consumer group. It overrides "group" in config.
group: ctcast
replicaCount: 2

image:
  # A released chart names its image here. In a clone, name one that you have built.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # A digest, such as sha256:..., takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One pod must have room for every pipeline.
resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 512Mi}

# The emptyDir at /tmp, where a comparison keeps the keys that do not fit in memory.
# It takes a sizeLimit, such as 10Gi.
tmpDir: {}

# These two need the Prometheus Operator, which picks them by their labels.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
# The alerts cover every ctcast that a Prometheus scrapes, so enable them in one release.
prometheusRule:
  enabled: false
  labels: {}

serviceAccount:
  create: true
  # The default is the Deployment's name, or "default" if the chart creates no account.
  name: ""
  # For a cloud's workload identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# These go into the pod or its container as they are.
podLabels: {}
podAnnotations: {}
env: []
envFrom: []
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
