package side

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// SchemaChangeTopic returns "" if there is none.
func (o Options) SchemaChangeTopic() string { return o.Format.Debezium.SchemaChangeTopic }

// Digest identifies a description of a table's columns, whatever the format.
func Digest(columns []source.Declaration) string {
	const digestBytes = 8
	hash := sha256.New()
	for _, c := range columns {
		_, _ = fmt.Fprintf(hash, "%q %q %d %d %q %t %t %t %d\n",
			c.Name, c.TypeName, c.Length, c.Scale, c.Default, c.Nullable, c.Identity, c.Computed, c.KeyPart)
	}
	return hex.EncodeToString(hash.Sum(nil)[:digestBytes])
}

// SchemaChangeStep returns the step that describes each table whose new feed has other columns.
// A description commits together with the table's record that notes it, and so exactly once.
func (s *Topics) SchemaChangeStep(w *event.Writer) commit.Step {
	described := map[*tables.Table]*feed.Feed{}
	return func(_ context.Context, b *commit.Batch) (busy bool, _ error) {
		if s.schemaChanges == nil {
			return false, nil
		}
		for _, t := range s.plan.Tables() {
			f := t.Feed()
			if f == nil || described[t] == f {
				continue
			}
			described[t] = f
			columns := f.Capture.Declarations()
			news := t.Describe(s.schemaChanges.Name, Digest(columns))
			if news == tables.NoNews {
				continue
			}
			// The plan is now ahead of the batch, so an error must end the session.
			if err := w.WriteSchemaChange(b, s.schemaChanges, t, columns, news == tables.Altered); err != nil {
				return false, fault.FromKafka(err)
			}
		}
		return false, nil
	}
}
