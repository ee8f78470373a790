apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ctcast.metadata" (list . dict) | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount | int }}
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "ctcast.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ctcast.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- /* A running process does not take every change of its file, so a change replaces the pods. */}}
      {{- $checksum := dict "checksum/config" (sha256sum .Values.config) }}
      annotations: {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "ctcast.serviceAccount" . | quote }}
      automountServiceAccountToken: false
      # A Service named ctcast would otherwise set CTCAST_ variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "ctcast.selector" . | nindent 14 }}
      containers:
        - name: ctcast
          image: {{ include "ctcast.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/ctcast/ctcast.yaml
            - --group={{ .Values.group }}
            - --listen=:9464
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          {{- range $key, $value := pick .Values "env" "envFrom" "resources" "securityContext" }}
          {{- if $value }}{{ dict $key $value | toYaml | nindent 10 }}{{ end }}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/ctcast, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.existingSecret }}
            - {name: secrets, mountPath: /run/secrets/ctcast, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "ctcast.name" . }}
        - name: tmp
          emptyDir: {{- toYaml .Values.tmpDir | nindent 12 }}
        {{- with .Values.existingSecret }}
        - name: secrets
          secret:
            secretName: {{ quote . }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
