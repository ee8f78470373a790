package files

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/source"
)

// A census takes so many files at a step, and pauses between steps.
const (
	censusFiles = 100
	censusPause = time.Second
)

// census counts the files that precede a memo's window, to notice one that arrives
// or is replaced very late. It goes a step at a time, so that no poll costs more as they grow.
type census struct {
	// There should be expected files up to the one named until, which is empty between counts.
	until    string
	expected tally
	// There are counted files up to the one named after.
	after   string
	counted tally
	due     time.Time
}

// countOlder takes the census a step further if that is due.
func (s *Source) countOlder(ctx context.Context, t *table, m *memo) error {
	w := s.watchOf(t)
	w.mu.Lock()
	c := w.census
	w.mu.Unlock()
	if m.From == m.Since || time.Now().Before(c.due) {
		return nil
	}
	// The memo is an earlier one if its successor was never committed.
	if c.until == "" || m.From < c.until {
		c = census{until: m.From, expected: m.Older, after: m.Since}
	}
	files, err := s.listChanges(ctx, t.changeFolder, c.after, censusFiles)
	if err != nil {
		return err
	}
	c.due = time.Now().Add(censusPause)
	c.counted.addBetween(files, c.after, c.until)
	if len(files) == censusFiles && files[censusFiles-1].stemPath() < c.until {
		c.after = files[censusFiles-1].stemPath()
	} else {
		if err := c.counted.check(c.expected, c.until); err != nil {
			return err
		}
		// What is missing was removed after it had been read.
		m.Older.Files -= c.expected.Files - c.counted.Files
		m.Older.Digest -= c.expected.Digest - c.counted.Digest
		m.Incomplete = m.Incomplete || c.counted.Files < c.expected.Files
		c = census{due: time.Now().Add(max(s.cfg.LateWindow, censusPause))}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.census = c
	return nil
}

// tally sums up some data files.
type tally struct {
	Files  int    `json:"files"`
	Digest uint32 `json:"digest"`
}

func (t *tally) add(f *file) { t.Files, t.Digest = t.Files+1, t.Digest+f.fingerprint() }

// addBetween adds the files after one stemPath and up to another.
func (t *tally) addBetween(files []file, after, last string) {
	for _, f := range files {
		if name := f.stemPath(); f.hasData() && after < name && name <= last {
			t.add(&f)
		}
	}
}

// check fails if the files up to a stemPath are not those that were read, or some of them.
func (t tally) check(read tally, last string) error {
	switch {
	case t.Files > read.Files:
		return source.Errorf(source.ErrMissed, "a change file that belongs before %q arrived after later ones were published", last)
	case t.Files == read.Files && t.Digest != read.Digest:
		return source.Errorf(source.ErrMissed, "%q or a change file before it was replaced or written to after it was read", last)
	}
	return nil
}
