{{- if .Values.prometheusRule.enabled -}}
{{- /* alerts.yaml is a symbolic link to deploy/prometheus/alerts.yaml, which `helm package` follows. */}}
{{- $alerts := .Files.Get "alerts.yaml" | fromYaml }}
{{- if not $alerts.groups }}{{ fail "the chart's alerts.yaml has no rules; copy deploy/prometheus/alerts.yaml over it" }}{{ end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "ctcast.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
