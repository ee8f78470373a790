// Package store keeps databases in memory: tables and their indexes, transactions and the log.
//
// A State is an immutable picture of a database, so readers take no locks. A Tx builds the next
// one, a statement at a time. Conflicts between open transactions are found row by row, by
// comparing a statement's work with the changes that the others have made so far.
package store
