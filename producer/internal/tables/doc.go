// Package tables owns a pipeline's planned state: the records of the offsets topic
// as they will be once every planned batch is committed. It does no I/O and reads
// no clock. Other packages ask the world, and tell this one what they found.
//
// A [Table] has two states at once, a [StreamState] and a [LoadState]. Neither is
// stored: they follow from its record, and from whether it has a feed. docs/concepts/table-states.md
// draws them. Every change to a table is a method of one of its parts:
//
//	Stream    starts, binds, advances and holds its changes
//	Load      reads its present rows, sweeps its topic and repairs keys
//	Pass      judges the load of a table without a key
//	Doubt     remembers that its topic may differ from it
//	Settling  finds the position from which its topic is consistent
//	Topic     records how its topic ends
//	Routes    has the topics of an outbox, which has none of its own
//
// Changes to many tables at once are methods of [Catalog], [Requests], [History]
// and [Lane].
//
// Records are unexported, so every change is noticed. [Plan.Flush] hands the
// changes over to be committed, unless one of them breaks an invariant.
//
// The scripts in testdata show each transition at work.
package tables
