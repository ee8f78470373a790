package replayer

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/source"
)

// lane is one table on its way into the target.
type lane struct {
	*consume.Table
	name target.Name
	// stored is the target's progress, and kept the cursor in it.
	stored target.Progress
	kept   consume.Cursor
	// from is the verified place from which the next batch reads.
	from consume.Cursor
	// clear says that the next batch starts the table afresh.
	clear bool
	// parts are those of the present batch.
	parts []*consume.Part
}

func cursorOf(p target.Progress) (consume.Cursor, error) {
	cursor := consume.Cursor{TopicID: p.TopicID, Offsets: p.Offsets, Seen: p.Seen}
	if p.Evidence == "" {
		cursor.Greatest = p.Position
	} else if err := json.Unmarshal([]byte(p.Evidence), &cursor.Evidence); err != nil {
		return cursor, source.Errorf(consume.ErrLost, "the evidence stored with its offsets is damaged: %w", err)
	}
	return cursor, nil
}

// progress returns what to store once a batch has moved the table to a cursor.
func (l *lane) progress(to consume.Cursor, position string) (target.Progress, error) {
	evidence, err := json.Marshal(to.Evidence)
	if err != nil {
		return target.Progress{}, fmt.Errorf("table %q: %w", l.Name, err)
	}
	return target.Progress{
		Topic: l.Topic, TopicID: to.TopicID, Batch: l.stored.Batch + 1, Offsets: to.Offsets, Position: position, Seen: to.Seen,
		Evidence: string(evidence),
	}, nil
}

func (l *lane) isNew() bool { return !l.from.Started() }

// moved reports whether what has been read gives the table a cursor to store, or the target asks for a batch.
func (l *lane) moved() bool {
	return l.isNew() || l.stored.Stale || l.Due(l.kept, l.Advance(l.from, l.parts))
}

// hasWork reports whether a batch may have anything to store for the table.
func (l *lane) hasWork() bool {
	return l.moved() || slices.ContainsFunc(l.parts, func(part *consume.Part) bool { return !part.Empty() })
}

func (l *lane) leftOver() bool {
	return slices.ContainsFunc(l.parts, func(part *consume.Part) bool { return part.Next < part.To })
}
