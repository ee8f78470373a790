package progress

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// maxBars leaves most of a terminal to the log.
const maxBars = 10

// bars draws a bar for each load. As a writer, it puts text above them.
type bars struct {
	out io.Writer

	mu sync.Mutex
	// screen is nil while there are no bars, so that logging costs nothing extra.
	screen *screen
	shown  map[string]*bar
}

type bar struct {
	*mpb.Bar
	caption atomic.Pointer[string]
}

// screen is an mpb container that draws only when told to.
type screen struct {
	*mpb.Progress
	refresh, closed chan any
}

func newBars(out io.Writer) *bars { return &bars{out: out, shown: make(map[string]*bar)} }

func newScreen(out io.Writer) *screen {
	s := &screen{refresh: make(chan any), closed: make(chan any)}
	s.Progress = mpb.New(mpb.WithOutput(out), mpb.WithManualRefresh(s.refresh), mpb.WithShutdownNotifier(s.closed))
	return s
}

func (s *screen) draw() {
	select {
	case s.refresh <- nil:
	case <-s.closed:
	}
}

func (v *bars) Write(line []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.screen != nil {
		if n, err := v.screen.Write(line); err == nil {
			v.screen.draw()
			return n, nil
		}
	}
	return v.out.Write(line)
}

func (v *bars) show(loads []load) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.screen == nil {
		if len(loads) == 0 {
			return
		}
		v.screen = newScreen(v.out)
	}
	maps.DeleteFunc(v.shown, func(label string, b *bar) bool {
		over := !slices.ContainsFunc(loads, func(l load) bool { return l.label() == label })
		if over {
			b.Abort(true)
		}
		return over
	})
	for _, l := range loads {
		v.update(l)
	}
	v.screen.draw()
	if len(loads) == 0 {
		// mpb drops an aborted bar on its third drawing.
		v.screen.draw()
		v.screen.draw()
		v.screen.Shutdown()
		v.screen = nil
	}
}

func (v *bars) update(l load) {
	b := v.shown[l.label()]
	if b == nil {
		if l.Rows == 0 || len(v.shown) == maxBars {
			return
		}
		b = new(bar)
		b.caption.Store(new(caption(l)))
		name := strings.Trim(strconv.QuoteToGraphic(l.label()), `"`)
		var err error
		b.Bar, err = v.screen.Add(0, mpb.BarStyle().Build(),
			mpb.PrependDecorators(decor.Name(name, decor.WCSyncWidthR)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *b.caption.Load() }, decor.WCSyncWidthR)))
		if err != nil {
			return // The terminal is gone, and the load goes on without it.
		}
		v.shown[l.label()] = b
	}
	b.caption.Store(new(caption(l)))
	b.SetTotal(max(l.Estimate, l.Rows+1), false)
	b.SetCurrent(l.Rows)
}

func caption(l load) string {
	text := humanize.Comma(l.Rows) + " " + english.PluralWord(int(l.Rows), "row", "")
	if l.Estimate > l.Rows {
		text = fmt.Sprintf("%2d%%  %s", l.percent(), text)
	}
	if left, known := l.timeLeft(); known {
		text += fmt.Sprintf(", %s left", left)
	}
	return text
}
