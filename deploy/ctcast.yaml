# ctcast's settings inside docker-compose.yml. The password is in its environment.

# The SQL Server image makes itself a self-signed certificate.
source: sqlserver://ctcast@sqlserver:1433?database=shop&encrypt=true&TrustServerCertificate=true
brokers: kafka:19092
registry: http://registry:8081

tables:
  - dbo.*
partitions: 3
