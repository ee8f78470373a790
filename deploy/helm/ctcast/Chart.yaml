apiVersion: v2
name: ctcast
description: Publishes a database's change tables to Kafka, exactly once
type: application
# .ci/package-chart puts a release's version in both.
version: 0.0.0
appVersion: ""
kubeVersion: ">=1.27.0-0"
