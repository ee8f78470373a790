// Package progress shows how loads, and the reads of an audit, advance: as bars on a terminal, with the
// log above them, and as periodic log lines anywhere else.
package progress

import (
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/ctcast/ctcast/producer"
)

const (
	barInterval = 200 * time.Millisecond
	logInterval = 10 * time.Second
	// forgetAfter drops a load that ended without saying so, as a held table's does.
	forgetAfter = time.Minute
)

// view draws the loads that are under way.
type view interface {
	show(loads []load)
}

// Display follows loads. Its methods are safe for concurrent use.
type Display struct {
	logger  *slog.Logger
	view    view
	stop    chan struct{}
	stopped sync.WaitGroup

	// drawing keeps an older view of the loads from being shown after a newer one.
	drawing sync.Mutex

	mu    sync.Mutex
	loads map[string]load
}

// Start shows progress on out until Stop. Anything else that is meant for out
// must go through Logger, which newLogger makes. Where there are no bars, message
// is that of the log lines.
func Start(out io.Writer, message string, newLogger func(io.Writer) *slog.Logger) *Display {
	if isTerminal(out) {
		bars := newBars(out)
		return start(newLogger(bars), bars, barInterval)
	}
	logger := newLogger(out)
	return start(logger, &logLines{logger: logger, message: message}, logInterval)
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return false
	}
	// A terminal without a size, as some containers get, has no room for bars.
	width, height, err := term.GetSize(int(file.Fd()))
	return err == nil && width > 0 && height > 0
}

func start(logger *slog.Logger, v view, interval time.Duration) *Display {
	d := &Display{logger: logger, view: v, stop: make(chan struct{}), loads: make(map[string]load)}
	d.stopped.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				d.Redraw()
			case <-d.stop:
				d.view.show(nil)
				return
			}
		}
	})
	return d
}

// Redraw shows the loads at once. With none under way it clears the bars, so that other output can follow.
func (d *Display) Redraw() {
	d.drawing.Lock()
	defer d.drawing.Unlock()
	d.view.show(d.current())
}

// Logger returns a logger whose lines do not disturb the bars.
func (d *Display) Logger() *slog.Logger { return d.logger }

// Report records the progress of one load. It never waits for the output.
func (d *Display) Report(p producer.LoadProgress) { d.report("", p) }

// Reporter returns the Report of one pipeline among several.
func (d *Display) Reporter(pipeline string) func(producer.LoadProgress) {
	return func(p producer.LoadProgress) { d.report(pipeline, p) }
}

func (d *Display) report(pipeline string, p producer.LoadProgress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	label := load{pipeline: pipeline, LoadProgress: p}.label()
	if p.Done {
		delete(d.loads, label)
		return
	}
	l := d.loads[label].advance(p, time.Now())
	l.pipeline = pipeline
	d.loads[label] = l
}

// Forget drops the loads of a pipeline that has stopped.
func (d *Display) Forget(pipeline string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.loads, func(_ string, l load) bool { return l.pipeline == pipeline })
}

// Stop removes the bars. The logger goes on working.
func (d *Display) Stop() {
	close(d.stop)
	d.stopped.Wait()
}

// current returns the loads under way, by table.
func (d *Display) current() []load {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.loads, func(_ string, l load) bool { return time.Since(l.updated) > forgetAfter })
	return slices.SortedFunc(maps.Values(d.loads), func(a, b load) int { return strings.Compare(a.label(), b.label()) })
}
