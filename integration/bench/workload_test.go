package bench_test

import "time"

// The workloads.
const (
	backlog        = "backlog"
	distant        = "backlog-20ms"
	wide           = "wide-rows"
	load           = "load"
	latency        = "latency"
	latencyEqual   = "latency-100ms"
	transaction    = "transaction"
	backlog10      = "backlog-x10"
	load10         = "load-x10"
	transaction10  = "transaction-x10"
	threeTables    = "three-tables"
	thousandTables = "many-tables"
)

// The contenders.
const (
	ctcastJSON   = "ctcast-json"
	ctcastAvro   = "ctcast-avro"
	atLeastOnce  = "debezium"
	exactlyOnce  = "debezium-eos"
	smallestHeap = "debezium-heap"
	floor        = "floor"
	rawReader    = "raw-reader"
)

func everyone() []string {
	return []string{ctcastJSON, ctcastAvro, floor, rawReader, atLeastOnce, exactlyOnce, smallestHeap}
}

// kind is how a source's rows are written.
type kind int

const (
	// mixed inserts rows, then updates and deletes some, in small transactions.
	mixed kind = iota
	// oneCommit inserts all rows in one transaction.
	oneCommit
	// existing rows are older than the table's capture instance.
	existing
	// steady inserts rows while the contender runs.
	steady
)

// contents describes a source. Workloads with equal contents share one.
type contents struct {
	kind   kind
	events int
	// noteBytes is the size of each row's last column.
	noteBytes int
	// active tables take turns at the transactions; idle ones stay empty.
	active, idle int
}

type workload struct {
	name string
	contents
	contenders []string
	repeats    int
	// roundTrip is added on the way to the source and to the broker.
	roundTrip time.Duration
	// pollInterval is given to every contender, unless it is zero.
	pollInterval time.Duration
}

// workloads lists those with the most costly clean-up last.
func workloads(o options) []workload {
	const active, wideNote = 3, 1260
	var (
		standard = contents{kind: mixed, events: o.size, active: 1}
		live     = contents{kind: steady, events: int(o.steady/tick) * changesPerTransaction, active: 1}
		all      = []string{ctcastJSON, ctcastAvro, floor, rawReader, atLeastOnce, exactlyOnce}
		inJSON   = []string{ctcastJSON, atLeastOnce, exactlyOnce}
		ours     = []string{ctcastJSON, ctcastAvro}
		native   = []string{ctcastAvro}
	)
	return []workload{
		{name: backlog, contents: standard, contenders: everyone(), repeats: o.repeats},
		{name: distant, contents: standard, contenders: ours, repeats: o.repeats, roundTrip: 20 * time.Millisecond},
		{name: wide, contents: contents{kind: mixed, events: o.size / 5, noteBytes: wideNote, active: 1}, contenders: all, repeats: o.repeats},
		{name: load, contents: contents{kind: existing, events: o.size, active: 1}, contenders: all, repeats: o.repeats},
		{name: latency, contents: live, contenders: inJSON, repeats: o.repeats},
		{name: latencyEqual, contents: live, contenders: inJSON, repeats: o.repeats, pollInterval: 100 * time.Millisecond},
		{name: load10, contents: contents{kind: existing, events: 10 * o.size, active: 1}, contenders: native, repeats: o.largeRepeats},
		{name: backlog10, contents: contents{kind: mixed, events: 10 * o.size, active: 1}, contenders: native, repeats: o.largeRepeats},
		{name: transaction, contents: contents{kind: oneCommit, events: 2 * o.size, active: 1}, contenders: native, repeats: o.repeats},
		{name: transaction10, contents: contents{kind: oneCommit, events: 20 * o.size, active: 1}, contenders: native, repeats: o.largeRepeats},
		{name: threeTables, contents: contents{kind: mixed, events: o.size, active: active}, contenders: native, repeats: o.repeats},
		{name: thousandTables, contents: contents{kind: mixed, events: o.size, active: active, idle: o.manyTables - active}, contenders: native, repeats: o.repeats},
	}
}
