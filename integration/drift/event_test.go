package drift_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

// patience is the number of refreshes that ctcast is given to notice something,
// or to release a table after its remedy. Only a failing test uses it up.
const patience = 100

// event is one thing that happens to a world, until the rows are right again.
type event struct {
	*world
	kind
	// random makes the event's choices, and workload those of the writes.
	random, workload *rand.Rand
	// table and perhaps other are those that the event touches, unless it touches every table.
	table, other *table
	// undo, if set, takes the event back. It is a remedy where ctcast says so.
	undo func()
	// tidy, if set, removes what the event has left, once the rows are right.
	tidy func()
	// A topic is expected to have the table with its name, until followTable is called.
	followTable func()

	began       time.Time
	stopped     bool
	awaitWrites func()
	// preference picks among the remedies that a reason offers.
	preference int
	// followed has the reasons whose remedy has been tried.
	followed []string
}

func (w *world) newEvent(k kind) *event {
	seed := w.random.Uint64()
	e := &event{world: w, kind: k, random: rand.New(rand.NewPCG(seed, 0)), workload: rand.New(rand.NewPCG(seed, 1)), began: time.Now()}
	e.awaitWrites = func() {}
	e.table, e.preference = w.tables()[e.random.IntN(len(w.tables()))], e.random.IntN(60)
	if w.orders.settings.Shared {
		// The first remedy keeps a table in its topic.
		e.table, e.preference = w.tables()[e.random.IntN(2)], 0
	}
	return e
}

// undergo lets an event happen, and fails the test unless it ends in right rows.
func (w *world) undergo(k kind) outcome {
	e := w.newEvent(k)
	before := e.generations(w.SettledOffsets())
	e.target.follow()
	e.logf("begins")
	k.happen(e)
	e.awaitWrites()
	e.write()
	if e.stopped {
		if e.oneIn(2) {
			e.checkExitCode()
		}
		e.start()
	}
	e.settle()
	if e.tidy != nil {
		e.tidy()
		e.settle()
	}
	result := e.judge(before)
	e.checkReplay(result)
	e.logf("%s, at %s", result, e.table)
	return result
}

func (e *event) logf(format string, args ...any) {
	e.t.Helper()
	e.t.Logf("%s %s: %s", time.Now().Format("15:04:05.000"), e.name, fmt.Sprintf(format, args...))
}

func (e *event) failf(format string, args ...any) {
	e.t.Helper()
	e.t.Fatalf("after the event %q: %s", e.name, fmt.Sprintf(format, args...))
}

func (e *event) oneIn(n int) bool { return e.random.IntN(n) == 0 }

// begin ends an event's preparation. One time in three, ctcast is stopped for the rest.
func (e *event) begin() {
	e.beginQuietly()
	e.awaitWrites = e.writeBeside()
}

// beginQuietly is begin with no writes beside the event.
func (e *event) beginQuietly() {
	if e.oneIn(3) {
		e.stopForEvent()
	}
}

func (e *event) beginRunning() { e.awaitWrites = e.writeBeside() }

func (e *event) beginStopped() {
	e.stopForEvent()
	e.awaitWrites = e.writeBeside()
}

func (e *event) stopForEvent() {
	e.logf("ctcast is stopped")
	e.stop()
	e.stopped = true
}

// publish writes, and waits until the topics have that.
func (e *event) publish() {
	e.write()
	e.catchUp()
}

// mayBeSeen lets a running ctcast, one time in two, look at the middle of an event.
func (e *event) mayBeSeen() {
	if e.oneIn(2) && !e.stopped {
		e.logf("is seen halfway")
		e.refresh()
		e.catchUp()
	}
}

func (e *event) touches(t *table) bool {
	inHarmedTopic := e.is(harmsTopic) && t.topic == e.table.topic
	return t == e.table || t == e.other || e.is(everyTable) || inHarmedTopic
}

// checkExitCode wants equal topics at once of a run that says it has caught up.
func (e *event) checkExitCode() {
	e.Capture()
	e.start("--until-caught-up")
	if e.pipeline.Wait().Code != 0 {
		return
	}
	for _, t := range e.tables() {
		if difference := e.compareTopic(t); difference != "" {
			e.failf("run --until-caught-up exited with 0, but %s", difference)
		}
	}
}

// settle follows remedies until no table is held and each topic equals its table.
func (e *event) settle() {
	for e.awaitRightRowsOrRemedy() {
		e.logf("a remedy has been followed")
	}
}

func (e *event) awaitRightRowsOrRemedy() (followed bool) {
	var (
		holds       []hold
		differences []string
		refreshes   int
	)
	defer func() {
		if e.t.Failed() {
			e.logf("last seen:\nheld: %v\nnot held: %s", holds, strings.Join(differences, "\n"))
		}
	}()
	e.Await("right rows after the event "+e.name, func() bool {
		e.refresh()
		// Only once, as further changes could overwrite a wrong row.
		if refreshes == 0 {
			e.write()
		}
		refreshes++
		if refreshes > patience {
			e.failf("%d refreshes did not put the rows right", patience)
		}
		holds, differences = e.inspect(e.catchUp())
		followed = e.mend(holds)
		return followed || len(holds)+len(differences) == 0
	})
	return followed
}

// hold is why ctcast does not publish a table. Without a table, it is why ctcast has exited.
type hold struct {
	table  *table
	reason string
}

// inspect returns the holds, and how the other tables differ from their topics.
func (e *event) inspect(state harness.Offsets) (holds []hold, differences []string) {
	if !e.pipeline.Running() {
		reason := lastWords(e.pipeline.Wait())
		if !e.is(everyTable) {
			e.failf("ctcast exited, which stops the other tables too: %s", reason)
		}
		return []hold{{reason: reason}}, nil
	}
	for _, t := range e.tables() {
		reason := recordOf(state, t).Text("hold.reason")
		difference := ""
		if reason == "" {
			difference = e.compareTopic(t)
		}
		switch {
		case reason != "" && (e.is(noHold) || !e.touches(t)):
			e.failf("%s is held for nothing: %s", t, reason)
		case reason != "":
			holds = append(holds, hold{t, reason})
		case difference != "" && !e.touches(t):
			e.failf("%s, which it did not touch, does not flow: %s", t, difference)
		case difference != "":
			differences = append(differences, difference)
		}
	}
	return holds, differences
}

func recordOf(state harness.Offsets, t *table) harness.JSON {
	for _, record := range state.Tables {
		if record.Text("topic") == t.topic && record.Text("share.origin") == t.settings.Origin {
			return record
		}
	}
	return state.Tables[t.String()]
}

func (e *event) generations(state harness.Offsets) map[*table]int64 {
	generations := map[*table]int64{}
	for _, t := range e.tables() {
		generations[t] = recordOf(state, t).Int("generation")
	}
	return generations
}

// judge also finds the holds and loads that came and went between two looks.
func (e *event) judge(before map[*table]int64) outcome {
	var result outcome
	history, after := e.recordsSince(e.began), e.generations(e.SettledOffsets())
	for _, t := range e.tables() {
		loaded := slices.ContainsFunc(history[t.id()], func(record harness.JSON) bool {
			return record.Has("load.ranges") || record.Has("load.sweep")
		})
		// Capture damages text of another code page, so ctcast repairs such rows as they change.
		repaired := after[t] != before[t] && !t.hasOtherCodePage()
		if loaded || repaired {
			if e.is(noLoad) || !e.touches(t) {
				e.failf("%s was published again for nothing", t)
			}
			result = republished
		}
		for _, record := range history[t.id()] {
			if record.Has("hold") && (e.is(noHold) || !e.touches(t)) {
				e.failf("%s was held for nothing: %s", t, record.Text("hold.reason"))
			}
		}
	}
	if len(e.followed) > 0 {
		return mended
	}
	return cmp.Or(result, unharmed)
}

// lastWords returns the failure with which a command ended.
func lastWords(result harness.Result) string {
	_, words, _ := strings.Cut("\n"+result.Stderr, "\nctcast: ")
	return strings.TrimSpace(words)
}
