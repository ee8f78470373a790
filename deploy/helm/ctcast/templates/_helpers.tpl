{{/* The name of every object. A Service's name cannot have a dot or begin with a digit. */}}
{{- define "ctcast.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (hasPrefix "ctcast" $name) }}{{ $name = print "ctcast-" $name }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "ctcast.selector" -}}
app.kubernetes.io/name: ctcast
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes a list of the chart's context and further labels, which cannot replace the chart's own. */}}
{{- define "ctcast.labels" -}}
{{- $ := first . -}}
{{- $own := include "ctcast.selector" $ | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" $.Release.Service -}}
{{- merge $own (last . | default dict) | toYaml -}}
{{- end }}

{{/* Takes the same list. */}}
{{- define "ctcast.metadata" -}}
name: {{ include "ctcast.name" (first .) }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "ctcast.labels" . | nindent 2 }}
{{- end }}

{{- define "ctcast.image" -}}
{{- required "set image.repository to an image that you have built; only a released chart has a default" .Values.image.repository -}}
{{- if .Values.image.digest -}}
@{{ .Values.image.digest }}
{{- else -}}
:{{ .Values.image.tag | default .Chart.AppVersion | required "set image.tag or image.digest" }}
{{- end -}}
{{- end }}

{{- define "ctcast.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "ctcast.name" .) "default" .Values.serviceAccount.create) -}}
{{- end }}
