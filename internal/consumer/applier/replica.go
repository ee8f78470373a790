package applier

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/source"
)

// replica is one of the pipeline's tables, and how far its copy in the target has come.
type replica struct {
	*topicreader.Table
	// name is the table's name in the target.
	name target.Name
	// stored is the progress that the target holds, and storedCursor is the cursor in it.
	stored       target.Progress
	storedCursor topicreader.Cursor
	// from is the verified cursor from which the next batch reads.
	from topicreader.Cursor
	// clear says that the next batch starts the table afresh.
	clear bool
	// parts are the ranges that the current batch reads.
	parts []*topicreader.Part
}

func byTable(replicas []*replica) map[*topicreader.Table]*replica {
	index := make(map[*topicreader.Table]*replica, len(replicas))
	for _, r := range replicas {
		index[r.Table] = r
	}
	return index
}

func cursorOf(p target.Progress) (topicreader.Cursor, error) {
	cursor := topicreader.Cursor{TopicID: p.TopicID, Offsets: p.Offsets, Seen: p.Seen}
	if p.Evidence == "" {
		cursor.Greatest = p.Position
	} else if err := json.Unmarshal([]byte(p.Evidence), &cursor.Evidence); err != nil {
		return cursor, source.Errorf(topicreader.ErrLost, "the evidence stored with its offsets is damaged: %w", err)
	}
	return cursor, nil
}

// progress returns what to store once a batch has moved the table to a cursor.
func (r *replica) progress(to topicreader.Cursor, position string) (target.Progress, error) {
	evidence, err := json.Marshal(to.Evidence)
	if err != nil {
		return target.Progress{}, fmt.Errorf("table %q: %w", r.Name, err)
	}
	return target.Progress{
		Topic: r.ID(), TopicID: to.TopicID, Batch: r.stored.Batch + 1, Offsets: to.Offsets, Position: position, Seen: to.Seen,
		Evidence: string(evidence),
	}, nil
}

func (r *replica) isNew() bool { return !r.from.Started() }

// moved reports whether what has been read gives the table a cursor to store, or the target asks for a batch.
func (r *replica) moved() bool {
	return r.isNew() || r.stored.Stale || r.NeedsStoring(r.storedCursor, r.Advance(r.from, r.parts))
}

// hasWork reports whether a batch may have anything to store for the table.
func (r *replica) hasWork() bool {
	return r.moved() || slices.ContainsFunc(r.parts, func(part *topicreader.Part) bool { return !part.Empty() })
}

func (r *replica) hasUnread() bool {
	return slices.ContainsFunc(r.parts, func(part *topicreader.Part) bool { return part.Next < part.To })
}
