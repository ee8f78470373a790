package producer

import (
	"bytes"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
)

// checkRoom holds a table whose record, once it is bound, could not be stored.
func checkRoom(record offsets.Table, f *feed) error {
	record.Columns = f.columnNames()
	if err := statelog.CheckRoom(record); err != nil {
		return holdf("%w, with %d columns and %d revisions of them; under table-settings, list fewer `columns`, "+
			"or give the table a new `topic` and run %s", err, len(record.Columns), len(record.Revisions), command("offsets reset", record.Name))
	}
	return nil
}

func (s *session) changedRecords() ([]*kgo.Record, error) {
	var changed []*kgo.Record
	for t := range s.touched {
		if t.forgotten {
			if t.stored != nil {
				changed = append([]*kgo.Record{{Topic: offsets.Topic(s.cfg.Name), Key: t.stored.Key}}, changed...)
			}
			continue
		}
		record, err := statelog.TableRecord(s.cfg.Name, t.Table)
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", t.Name, err)
		}
		if t.stored != nil && !bytes.Equal(record.Key, t.stored.Key) {
			// Removals go first, in case another table takes the topic over.
			changed = append([]*kgo.Record{{Topic: record.Topic, Key: t.stored.Key}}, changed...)
		}
		if t.stored == nil || !bytes.Equal(record.Value, t.stored.Value) {
			changed = append(changed, record)
			t.stored = &kgo.Record{Key: record.Key, Value: record.Value}
		}
	}
	clear(s.touched)
	return changed, nil
}
