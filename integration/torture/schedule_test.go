package torture_test

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// kind is a sort of fault.
type kind struct {
	name string
	// weight is its share of a long run.
	weight int
	target target
	apply  func(*fault)
}

// target is what a fault has to itself while it lasts.
type target int

const (
	aCopy target = iota
	aBroker
	kafkaLinks
	sourceLink
	statements
	aTable
	theFilteredTable
	registryAndTable
)

// shared reports whether both pipelines may suffer.
func (t target) shared() bool { return t <= kafkaLinks }

func kinds() []kind {
	return []kind{
		{"copy killed", 5, aCopy, killCopy},
		{"copy stopped", 5, aCopy, stopCopy},
		{"copy frozen briefly", 7, aCopy, freezeCopyBriefly},
		{"copy frozen past its timeouts", 3, aCopy, freezeCopyForLong},
		{"transaction coordinator", 1, aBroker, loseTransactionCoordinator},
		{"group coordinator", 1, aBroker, loseGroupCoordinator},
		{"partition leader", 1, aBroker, losePartitionLeader},
		{"Kafka cut", 8, kafkaLinks, cutKafka},
		{"Kafka black-holed", 3, kafkaLinks, blackHoleKafka},
		{"Kafka's replies lost", 3, kafkaLinks, loseKafkaReplies},
		{"source cut", 9, sourceLink, cutSource},
		{"source black-holed", 5, sourceLink, blackHoleSource},
		{"registry cut", 3, registryAndTable, cutRegistry},
		{"registry black-holed", 3, registryAndTable, blackHoleRegistry},
		{"registry down at a switch", 3, registryAndTable, refuseRegistry},
		{"deadlock", 8, statements, deadlock},
		{"lock timeout", 6, statements, lockTimeout},
		{"cleanup up to the position", 10, aTable, cleanUpPublished},
		{"cleanup past the position", 4, aTable, cleanUpUnread},
		{"instance switch", 3, aTable, switchInstance},
		{"snapshot", 5, aTable, snapshot},
		{"table paused", 4, aTable, pauseTable},
		{"reload of some rows", 3, aTable, reload},
		{"filter changed", 2, theFilteredTable, changeFilter},
		{"repair", 4, aTable, repair},
	}
}

// schedule runs faults as coroutines of the test's goroutine. So they overlap,
// yet share the rig without locks and may end the test.
type schedule struct {
	*rig
	random *rand.Rand
	// queue has the faults that are to count, and extras those that come on top of one.
	queue, extras []*fault
	active        []*fault
	counted       []*fault
	onTop         int
	// struck is when each pipeline last met a fault.
	struck       map[*pipeline]time.Time
	brokerLosses int
	took         time.Duration
}

// newSchedule plans every kind once, and then more by weight until there are n.
func newSchedule(r *rig, seed uint64, n int) *schedule {
	s := &schedule{rig: r, random: rand.New(rand.NewPCG(seed, 2)), struck: map[*pipeline]time.Time{}}
	var deck []kind
	for _, k := range kinds() {
		deck = append(deck, slices.Repeat([]kind{k}, k.weight)...)
	}
	planned := kinds()
	for len(planned) < n {
		shuffle(s.random, deck)
		planned = append(planned, deck[:min(len(deck), n-len(planned))]...)
	}
	shuffle(s.random, planned)
	// Brokers are slow to return, so their faults come early lest all wait for the last.
	if n <= len(kinds()) {
		slices.SortStableFunc(planned, func(a, b kind) int { return rank(a) - rank(b) })
	}
	const withExtra = 6
	for _, k := range planned {
		f := s.newFault(k)
		if extra := deck[s.random.IntN(len(deck))]; s.random.IntN(withExtra) == 0 && extra.target != aBroker {
			f.extra = s.newFault(extra)
			f.extra.onTop = true
		}
		s.queue = append(s.queue, f)
	}
	return s
}

func rank(k kind) int {
	if k.target == aBroker {
		return 0
	}
	return 1
}

func shuffle(random *rand.Rand, all []kind) {
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
}

func (s *schedule) newFault(k kind) *fault {
	return &fault{schedule: s, kind: k, random: rand.New(rand.NewPCG(s.random.Uint64(), 0))}
}

// run returns when every fault has been applied and has ended.
func (s *schedule) run() {
	began := time.Now()
	for len(s.queue)+len(s.active) > 0 {
		for _, p := range s.pipelines {
			p.endLeaves()
			s.beginNext(p)
		}
		s.active = slices.DeleteFunc(s.active, func(f *fault) bool {
			_, lasts := f.resume()
			return !lasts
		})
		for _, f := range s.extras {
			s.begin(f, f.victim)
		}
		s.extras = nil
		s.checkHealth()
		time.Sleep(3 * time.Millisecond)
	}
	s.took = time.Since(began)
}

// beginNext keeps one fault ready for the moment at which a pipeline works again.
func (s *schedule) beginNext(p *pipeline) {
	if slices.ContainsFunc(s.active, func(f *fault) bool { return f.victim == p && f.at.IsZero() }) {
		return
	}
	for i, f := range s.queue {
		if s.begin(f, p) {
			s.queue = slices.Delete(s.queue, i, i+1)
			return
		}
	}
}

// begin reports whether the fault's target was free.
func (s *schedule) begin(f *fault, p *pipeline) bool {
	f.victim, f.table = p, nil
	if f.target >= aTable {
		free := slices.DeleteFunc(slices.Clone(p.tables), func(t *table) bool {
			unfit := f.target == theFilteredTable && t.name != filtered
			return unfit || slices.ContainsFunc(s.active, func(other *fault) bool { return other.table == t })
		})
		if len(free) == 0 {
			return false
		}
		f.table = free[f.random.IntN(len(free))]
	}
	if slices.ContainsFunc(s.active, f.clashes) {
		return false
	}
	f.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		f.yield = yield
		f.apply(f)
	})
	s.active = append(s.active, f)
	return true
}

func (s *schedule) report() {
	all, inside := map[string]int{}, map[string]int{}
	allInside := 0
	for _, f := range s.counted {
		if all[f.name]++; f.victim.watch.wasInTransaction(f.at) {
			inside[f.name]++
			allInside++
		}
	}
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(&lines, "\n%-32s %4d %4d", name, all[name], inside[name])
	}
	s.t.Logf("%d faults in %v, %d of them in an open transaction, and %d uncounted on top:%s",
		len(s.counted), s.took.Round(time.Second), allInside, s.onTop, &lines)
	if allInside == 0 {
		s.t.Error("no fault met an open transaction")
	}
}
