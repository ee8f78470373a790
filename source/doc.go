// Package source describes a database that keeps change tables: its tables,
// its changes and their order. It is the vocabulary between the producer and
// packages such as source/sqlserver, and knows nothing of Kafka or Avro.
package source
