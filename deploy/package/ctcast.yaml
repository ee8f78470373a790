# The settings of ctcast.service. Every user can read this file, so keep secrets
# out of it: the database's password goes in /etc/ctcast/source-password.
# /usr/share/doc/ctcast/docs/reference/settings.md lists all settings.
#
# Fill in your addresses, and then:
#
#   sudo ctcast check --config /etc/ctcast/ctcast.yaml --source-password-file /etc/ctcast/source-password
#   sudo systemctl enable --now ctcast

# source: sqlserver://ctcast@db:1433?database=shop
# brokers: kafka:9092
# registry: http://registry:8081
