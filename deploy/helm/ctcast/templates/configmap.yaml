{{- $config := required "give ctcast's settings with --set-file config=ctcast.yaml" .Values.config }}
{{- /* Each byte that is not UTF-8 would become this character, and change a name. */}}
{{- if regexMatch "\uFFFD" (default "" $config) }}{{ fail "config is not UTF-8; save the file as UTF-8" }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "ctcast.metadata" (list . dict) | nindent 2 }}
data: {{- dict "ctcast.yaml" $config | toYaml | nindent 2 }}
