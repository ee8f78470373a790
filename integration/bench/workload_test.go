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

	oltpOne         = "oltp-1"
	oltpFew         = "oltp-10"
	oltpMany        = "oltp-300"
	oltpFewDistant  = "oltp-10-5ms"
	oltpManyDistant = "oltp-300-5ms"
	oltpMany10      = "oltp-300-x10"
	steadySlow      = "steady-200"
	steadyFast      = "steady-5000"
	burstsSlow      = "bursts-200"
	burstsFast      = "bursts-5000"
)

// The contenders.
const (
	ctcastJSON   = "ctcast-json"
	ctcastAvro   = "ctcast-avro"
	atLeastOnce  = "debezium"
	exactlyOnce  = "debezium-eos"
	smallHeap    = "debezium-small"
	smallestHeap = "debezium-heap"
	floor        = "floor"
	rawReader    = "raw-reader"
)

func everyone() []string {
	return []string{ctcastJSON, ctcastAvro, floor, rawReader, atLeastOnce, exactlyOnce, smallHeap, smallestHeap}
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
	// inserts are in small transactions.
	inserts
	// oltp has a transaction for each change, and favours some tables.
	oltp
)

// contents describes a source. Workloads with equal contents share one.
type contents struct {
	kind   kind
	events int
	// noteBytes is the size of each row's last column.
	noteBytes int
	// active tables share the transactions; idle ones stay empty.
	active, idle int
	// perSecond, unless zero, is the steady rate at which changes are written while the
	// contender runs. They are captured at every tick, or else once in a burst's time.
	perSecond int
	burst     time.Duration
}

func (c contents) steady() bool { return c.perSecond > 0 }

type workload struct {
	name string
	contents
	contenders []string
	repeats    int
	// roundTrip is added on the way to the source and to the broker.
	roundTrip time.Duration
	// pollInterval is given to every contender, unless it is zero.
	pollInterval time.Duration
	// iteration is how many transactions Debezium reads with one statement for each table, if not the usual.
	iteration int
}

// partitions is one where the number of tables varies, as one small broker cannot hold six for each.
func (w workload) partitions() string {
	if w.active > 1 || w.kind == oltp {
		return "1"
	}
	return "6"
}

// workloads lists those with the most costly clean-up last.
func workloads(o options) []workload {
	const active, wideNote, fewBusy = 3, 1260, 10
	var (
		standard = contents{kind: mixed, events: o.size, active: 1}
		live     = contents{kind: inserts, events: int(o.steady/tick) * changesPerTransaction, active: 1, perSecond: 5000}
		all      = []string{ctcastJSON, ctcastAvro, floor, rawReader, atLeastOnce, exactlyOnce, smallHeap}
		inJSON   = []string{ctcastJSON, atLeastOnce, exactlyOnce}
		rivals   = []string{ctcastJSON, atLeastOnce, exactlyOnce, smallHeap}
		ours     = []string{ctcastJSON, ctcastAvro}
		native   = []string{ctcastAvro}
	)
	manyBusy := min(300, o.manyTables)
	busy := func(tables, events int) contents { return contents{kind: oltp, events: events, active: tables} }
	small := func(name string, tables int, roundTrip time.Duration) workload {
		return workload{name: name, contents: busy(tables, o.size), contenders: rivals, repeats: o.repeats, roundTrip: roundTrip, iteration: o.debeziumIteration}
	}
	steadily := func(tables, perSecond int, burst time.Duration) contents {
		blocks := max(1, int(3*o.burst.Seconds()*float64(perSecond))/blockChanges)
		return contents{kind: oltp, events: blocks * blockChanges, active: tables, perSecond: perSecond, burst: burst}
	}
	return []workload{
		{name: backlog, contents: standard, contenders: everyone(), repeats: o.repeats},
		{name: distant, contents: standard, contenders: ours, repeats: o.repeats, roundTrip: 20 * time.Millisecond},
		{name: wide, contents: contents{kind: mixed, events: o.size / 5, noteBytes: wideNote, active: 1}, contenders: all, repeats: o.repeats},
		{name: load, contents: contents{kind: existing, events: o.size, active: 1}, contenders: all, repeats: o.repeats},
		{name: latency, contents: live, contenders: inJSON, repeats: o.repeats},
		{name: latencyEqual, contents: live, contenders: inJSON, repeats: o.repeats, pollInterval: 100 * time.Millisecond},
		{name: oltpOne, contents: busy(1, o.size), contenders: []string{ctcastJSON}, repeats: o.repeats},
		small(oltpFew, fewBusy, 0),
		small(oltpFewDistant, fewBusy, 5*time.Millisecond),
		small(oltpMany, manyBusy, 0),
		small(oltpManyDistant, manyBusy, 5*time.Millisecond),
		{name: steadySlow, contents: steadily(manyBusy, 200, 0), contenders: rivals, repeats: o.largeRepeats},
		{name: burstsSlow, contents: steadily(manyBusy, 200, o.burst), contenders: rivals, repeats: o.largeRepeats},
		{name: steadyFast, contents: steadily(fewBusy, 5000, 0), contenders: rivals, repeats: o.largeRepeats},
		{name: burstsFast, contents: steadily(fewBusy, 5000, o.burst), contenders: rivals, repeats: o.largeRepeats},
		{name: oltpMany10, contents: busy(manyBusy, 10*o.size), contenders: []string{ctcastJSON}, repeats: o.largeRepeats},
		{name: load10, contents: contents{kind: existing, events: 10 * o.size, active: 1}, contenders: native, repeats: o.largeRepeats},
		{name: backlog10, contents: contents{kind: mixed, events: 10 * o.size, active: 1}, contenders: native, repeats: o.largeRepeats},
		{name: transaction, contents: contents{kind: oneCommit, events: 2 * o.size, active: 1}, contenders: native, repeats: o.repeats},
		{name: transaction10, contents: contents{kind: oneCommit, events: 20 * o.size, active: 1}, contenders: native, repeats: o.largeRepeats},
		{name: threeTables, contents: contents{kind: mixed, events: o.size, active: active}, contenders: native, repeats: o.repeats},
		{name: thousandTables, contents: contents{kind: mixed, events: o.size, active: active, idle: o.manyTables - active}, contenders: native, repeats: o.repeats},
	}
}
