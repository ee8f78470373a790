# Two processes that share two pipelines. Build and push the image, change the
# addresses, and create the secret:
#
#   kubectl create secret generic ctcast --from-file=shop-password --from-file=crm-password

apiVersion: v1
kind: ConfigMap
metadata:
  name: ctcast
data:
  ctcast.yaml: |
    brokers: kafka:9092
    registry: http://registry:8081
    log-format: json
    pipelines:
      - name: shop
        source: sqlserver://ctcast@db:1433?database=shop
        source-password-file: /run/secrets/ctcast/shop-password
      - name: crm
        source: sqlserver://ctcast@db:1433?database=crm
        source-password-file: /run/secrets/ctcast/crm-password
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ctcast
spec:
  replicas: 2
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: ctcast}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ctcast}
    spec:
      automountServiceAccountToken: false
      # A Service named ctcast would otherwise set CTCAST_ variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: ctcast}
      containers:
        - name: ctcast
          image: registry.example.com/ctcast:v1.0.0
          args: [run, --config=/etc/ctcast/ctcast.yaml, --group=ctcast, "--listen=:9464"]
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          # Either process must have room for every pipeline.
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/ctcast, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/ctcast, readOnly: true}
      volumes:
        - name: config
          configMap: {name: ctcast}
        - name: secrets
          secret: {secretName: ctcast, defaultMode: 288} # 0440
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ctcast
spec:
  maxUnavailable: 1
  # A pipeline whose source is down must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: ctcast}
