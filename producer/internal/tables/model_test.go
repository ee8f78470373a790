package tables_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// TestModel takes tables through random lives. Besides the checks at each commit, it
// requires that a table which claims to be up to date equals its topic, and that every
// table can be mended. CTCAST_TEST_SEED replays one run; a failure prints its script.
func TestModel(t *testing.T) {
	first, last := uint64(1), uint64(300)
	if seed, err := strconv.ParseUint(os.Getenv("CTCAST_TEST_SEED"), 10, 64); err == nil {
		first, last = seed, seed
	}
	for seed := first; seed <= last; seed++ {
		if script, err := runModel(seed, nil); err != nil {
			t.Fatalf("seed %d: %v, after:\n> %s", seed, err, strings.Join(script, "\n> "))
		}
	}
}

func TestTheModelCatchesPlantedFaults(t *testing.T) {
	for _, tc := range []struct {
		name, want string
		// plant damages a record on its way from Kafka to a new session.
		plant func(*offsets.Table)
	}{
		{"a table rejoins the watermark unread", "differs from its topic", func(r *offsets.Table) { r.Position, r.Hold = nil, nil }},
		{"a generation is forgotten", "has position", func(r *offsets.Table) { r.Generation = min(r.Generation, 1) }},
		{"a doubt is forgotten", "differs from its topic", func(r *offsets.Table) { r.Doubt = "" }},
		{"a restore is forgotten", "differs from its topic", func(r *offsets.Table) { r.Lost, r.Load = false, nil }},
		{"a pause is forgotten", "while it is paused", func(r *offsets.Table) { r.Paused = false }},
		{"a sweep is left out", "differs from its topic", func(r *offsets.Table) {
			if r.Load != nil {
				r.Load.Sweep = false
			}
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for seed := range uint64(300) {
				if _, err := runModel(seed+1, tc.plant); err != nil && strings.Contains(err.Error(), tc.want) {
					return
				}
			}
			t.Error("no run failed for that reason")
		})
	}
}

type model struct {
	*world
	random *rand.Rand
	plant  func(*offsets.Table)
	// startLine is the command that begins a session.
	startLine string
	script    []string
	// skipped has the tables that an operator has moved past changes.
	skipped map[string]bool
	// paused has the tables that an operator has paused.
	paused map[string]bool
}

func runModel(seed uint64, plant func(*offsets.Table)) (script []string, _ error) {
	const steps = 120
	m := &model{world: newWorld(), random: rand.New(rand.NewPCG(seed, 0)), plant: plant, skipped: map[string]bool{}, paused: map[string]bool{}}
	m.startLine = "start " + m.pick("", "", "from-earliest", "on-gap-snapshot")
	kind := m.pick("", "", "sequences", "sequences rows-lag")
	err := m.runAll("source "+kind, "create a", "create b", "write a 1 2 3", "write b 1", m.startLine)
	for i := 0; i < steps && err == nil; i++ {
		err = m.runAll(strings.Split(m.nextCommands(), ";")...)
	}
	if err == nil {
		err = m.mend()
	}
	return m.script, err
}

func (m *model) pick(choices ...string) string { return choices[m.random.IntN(len(choices))] }

func (m *model) nextCommands() string {
	table, key := m.pick("a", "b"), m.pick("1", "2", "3", "4", "5")
	usual := []string{
		"write TABLE KEY", "write TABLE KEY 6", "delete TABLE KEY", "tick", "refresh", "refresh throttle=TABLE", "stream", "stream", "stream", "catch-up", "catch-up",
		"load TABLE", "load TABLE;load TABLE", "load TABLE;load TABLE;load TABLE;load TABLE", "set-fences", "pass-fences", "resolve", "fence;refresh;resolve",
	}
	rare := []string{
		"stream fail=TABLE", "catch-up fail=TABLE", "stream cut", "catch-up cut", "renew-feed TABLE;refresh fail=TABLE", "load-fails TABLE",
		"split TABLE KEY", "repair TABLE KEY", "cleanup TABLE", "tamper TABLE", "tamper TABLE harmlessly", "distrust TABLE", "doubt-key TABLE",
		"miss-changes TABLE", "fold-ends TABLE", "request snapshot TABLE", "request reset TABLE", "request set TABLE earliest", "request set TABLE now",
		"request pause TABLE", "request resume TABLE", "request resume TABLE", "request pause TABLE;write TABLE KEY;stream;request resume TABLE",
		m.startLine, m.startLine, m.startLine, m.startLine + " tables=a;refresh;stream;" + m.startLine,
	}
	if !m.pipeline.opts.PerTable {
		rare = append(rare, "filter TABLE id<>KEY;"+m.startLine, "filter TABLE id>KEY;"+m.startLine, "request reload TABLE id<=KEY")
		rare = append(rare, "recapture TABLE cKEY", "restore "+strconv.Itoa(max(1, int(m.db.head)-2)))
	}
	choices := usual
	if m.random.IntN(4) == 0 {
		choices = rare
	}
	return strings.NewReplacer("TABLE", table, "KEY", key).Replace(m.pick(choices...))
}

func (m *model) runAll(lines ...string) error {
	for _, line := range lines {
		if err := m.run(line); err != nil {
			return err
		}
	}
	return nil
}

func (m *model) run(line string) error {
	p, c := m.pipeline, parseCommand(line)
	m.script = append(m.script, line)
	if c.verb == "start" && m.plant != nil {
		for t, value := range p.stored {
			record := decode[offsets.Table](value)
			m.plant(&record)
			p.stored[t] = encode(record)
		}
	}
	if !m.do(c) {
		return fmt.Errorf("unknown command %q", line)
	}
	if p.plan == nil {
		return nil
	}
	if err := m.checkPauses(); err != nil {
		return err
	}
	if _, err := p.commit(); err != nil {
		return err
	}
	refused := p.storedPipeline.Refused != nil && p.storedPipeline.Refused.Offset == p.requests-1
	switch {
	case c.verb != "request" || refused || c.word(0) == "reload":
	case c.word(0) == "pause" || c.word(0) == "resume":
		m.paused[c.word(1)] = c.word(0) == "pause"
	default:
		m.skipped[c.word(1)] = c.word(0) == "set"
	}
	for _, origin := range m.db.tables {
		t := m.table(origin.Name)
		if m.isUpToDate(t) && !m.skipped[origin.Name] && !maps.Equal(p.rowsIn(t.ID()), p.filteredRows(t)) {
			return fmt.Errorf("%s differs from its topic, and nothing says so: %v and %v", t.Name(), origin.rows, p.rowsIn(t.ID()))
		}
	}
	return nil
}

// checkPauses fails if the open transaction has an event of a table that was paused.
func (m *model) checkPauses() error {
	for name, paused := range m.paused {
		isOwn := func(e event) bool { return e.topic == m.table(name).TopicName() }
		if paused && slices.ContainsFunc(m.pipeline.sent, isOwn) {
			return fmt.Errorf("%s is published while it is paused", name)
		}
	}
	return nil
}

// isUpToDate reports whether the pipeline has seen all that happened to a table, and finds nothing amiss.
func (m *model) isUpToDate(t *tables.Table) bool {
	p := m.pipeline
	if t == nil || t.Stream().State() != tables.Streaming || t.Position() != m.db.now() {
		return false
	}
	untroubled := t.Hold() == nil && t.Load().State() == tables.NoLoad && t.Doubt().Kind() == ""
	sameHistory := p.opts.PerTable || p.plan.History().Mark() == m.db.history
	return untroubled && sameHistory && p.isVerified(t)
}

// mend does what the messages advise, and requires that every table ends up to date.
func (m *model) mend() error {
	if err := m.runAll("request resume a", "request resume b"); err != nil {
		return err
	}
	const rounds = 40
	for range rounds {
		done := true
		for _, origin := range m.db.tables {
			t := m.table(origin.Name)
			done = done && m.isUpToDate(t) && !m.skipped[origin.Name]
			if m.skipped[origin.Name] || t != nil && t.Hold() != nil && t.Hold().Gap && t.Feed() == nil {
				if err := m.run("request snapshot " + origin.Name); err != nil {
					return err
				}
			}
		}
		if done {
			return nil
		}
		if err := m.runAll("tick", "refresh", "stream", "catch-up", "stream", "load a", "load b", "fence", "resolve"); err != nil {
			return err
		}
	}
	return errors.New("the tables could not be mended")
}
