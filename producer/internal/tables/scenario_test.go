package tables_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// TestScenarios runs the scripts in testdata. In a script, a line that begins with ">"
// has commands (see commands_test.go), separated by ";", each of which is committed. The
// indented lines after it are what must follow: the log, and each table whose state has
// changed. CTCAST_TEST_UPDATE=1 rewrites those lines; review the difference.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			script, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			want := strings.ReplaceAll(string(script), "\r\n", "\n")
			got := play(t, want)
			if os.Getenv("CTCAST_TEST_UPDATE") != "" {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != want {
				t.Errorf("%s gives:\n%s", path, got)
			}
		})
	}
}

// play returns the script with the lines that did follow.
func play(t *testing.T, script string) string {
	var transcript strings.Builder
	w, shown := newWorld(), map[string]string{}
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		transcript.WriteString(line)
		commands, isCommand := strings.CutPrefix(line, ">")
		if !isCommand {
			continue
		}
		for text := range strings.SplitSeq(commands, ";") {
			for _, outcome := range w.run(t, parseCommand(text)) {
				transcript.WriteString("  " + outcome + "\n")
			}
		}
		for _, state := range w.changedStates(shown) {
			transcript.WriteString("  " + state + "\n")
		}
	}
	return transcript.String()
}

func (w *world) run(t *testing.T, c command) (outcome []string) {
	switch {
	case c.verb == "check":
		return w.foresee(c)
	case c.verb == "show":
		return []string{w.details(w.table(c.word(0)))}
	case !w.do(c):
		t.Fatalf("unknown command %q", c.verb)
	case w.pipeline.plan == nil:
		return nil
	}
	notices, err := w.pipeline.commit()
	if err != nil {
		t.Fatalf("%s %s: %v", c.verb, c.words, err)
	}
	for _, notice := range notices {
		subject := notice.Attrs[0].Value.String()
		if notice.Attrs[0].Key != "table" {
			subject = notice.Attrs[1].Value.String()
		}
		outcome = append(outcome, fmt.Sprintf("%s %s [%s]", notice.Level, notice.Message, subject))
	}
	return outcome
}

// foresee does what `ctcast check` does, beside the pipeline.
func (w *world) foresee(c command) (outcome []string) {
	beside := *w.pipeline
	beside.start()
	beside.plan.Catalog().Update(w.db.list())
	for _, t := range beside.plan.Tables() {
		switch capture, err := t.Stream().Foresee(c.has("first-run")); {
		case err != nil:
			outcome = append(outcome, t.Name()+" would be held: "+t.Stream().HoldReason(err))
		case capture != nil:
			t.Stream().Rehearse(t.Stream().Draft(), &feed.Feed{Shape: feed.Shape{Capture: *capture}})
			outcome = append(outcome, t.Name()+" would be read from "+t.Cursor().Capture.Name)
		}
	}
	return outcome
}

// changedStates describes what differs from the descriptions shown so far, and updates those.
func (w *world) changedStates(shown map[string]string) (changed []string) {
	plan := w.pipeline.plan
	if plan == nil {
		return nil
	}
	present := map[string]string{}
	for _, t := range plan.Tables() {
		present[t.ID()] = t.Name() + ": " + w.describe(t)
	}
	for _, topic := range slices.Sorted(maps.Keys(present)) {
		if present[topic] != shown[topic] {
			changed = append(changed, present[topic])
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(shown)) {
		if present[topic] == "" {
			changed = append(changed, "no record for "+topic)
		}
	}
	clear(shown)
	maps.Copy(shown, present)
	return changed
}

func (w *world) describe(t *tables.Table) string {
	record := t.Record()
	parts := []string{fmt.Sprintf("%s at %s", t.Stream().State(), t.Position()), fmt.Sprintf("generation %d", t.Generation())}
	add := func(applies bool, format string, args ...string) {
		if applies {
			parts = append(parts, strings.Join(append([]string{format}, args...), " "))
		}
	}
	add(record.TopicDelay != "", "no topic yet")
	add(t.Load().State() != tables.NoLoad, "load", string(t.Load().State()))
	add(t.Hold() != nil && t.Hold().Load, "load held")
	add(t.Hold() != nil && !t.Hold().Load && t.Feed() != nil, "still held")
	add(t.Hold() != nil && t.Hold().Gap, "gap")
	add(record.Doubt != "", "doubt", string(record.Doubt))
	add(t.Pass().Unproven(), "pass unproven")
	add(record.Pass != nil && record.Pass.Exact, "pass exact")
	add(t.Stream().Seam() != nil, "seam")
	if record.Settled != nil {
		add(true, "settled at", record.Settled.Position.String())
	}
	return strings.Join(parts, ", ")
}

func (w *world) details(t *tables.Table) string {
	record := t.Record()
	carried := 0
	for other, ends := range w.pipeline.plan.CarriedEnds() {
		if other == t {
			carried = ends
		}
	}
	return fmt.Sprintf("topic %s (%s) has keys %v, ends %d+%d; capture %s, columns %v, ranges %v", record.Topic, record.TopicID,
		slices.Sorted(maps.Keys(w.pipeline.rowsIn(record.Topic))), len(record.Ends), carried, record.Capture.Name, record.Columns, t.Load().Record().Ranges)
}
