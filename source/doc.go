// Package source describes a database that keeps change tables: its tables,
// its changes and their order. It is the vocabulary between the producer and
// packages such as source/sqlserver, and knows nothing of Kafka or Avro.
//
// # Writing a source
//
// A source implements [Source], which lists tables and reads their
// present rows, and one of two ways to read changes:
//
//   - [Log], if one sequence orders the commits of all tables and the database
//     says how far it is complete. Tables then share a position, and source
//     transactions are published whole.
//   - [Sequences], if each table numbers its own changes. Each then has its own
//     position, and nothing orders one table against another.
//
// contract.go has these and every optional interface. Either way:
//
//   - Methods are called concurrently. What a source must remember across
//     restarts goes into a [Mark] or a [Memo], which are stored in the Kafka
//     transaction that publishes the changes.
//   - The same changes may be asked for again, from an earlier position, after any
//     failure. Other processes (audit, purge, status) use the source meanwhile.
//   - Positions have the lengths that [Database] states, and sort as bytes.
//   - Look for lost changes after reading them, as they can go during the read,
//     and keep reporting [ErrGap] for as long as the cursor is the same.
//   - A value that the database did not supply is [Unavailable], never NULL. The
//     key's columns must always be supplied.
//   - Errors say what they mean for the caller by matching those declared here.
package source
