apiVersion: v1
kind: Service
metadata: {{- include "ctcast.metadata" (list . dict) | nindent 2 }}
spec:
  # Each pod is scraped by itself, and above all when it is not ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "ctcast.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9464, targetPort: http}
