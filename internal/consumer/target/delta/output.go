package delta

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
)

// ownFile matches the names that start gives.
var ownFile = regexp.MustCompile(`^part-[0-9a-f-]{36}\.snappy\.parquet$`)

// output spreads rows over new data files.
type output struct {
	table *table
	shape *shape
	// done is told of each finished file.
	done func(txlog.Add)

	// These describe the open file. There is none while draft is nil.
	name   string
	draft  store.Draft
	writer *datafile.Writer
	span   datafile.KeyRange
	key    []byte
}

// writerIn returns a function that writes a row.
func (o *output) writerIn(ctx context.Context) func(datafile.Row) error {
	return func(row datafile.Row) error {
		if o.draft == nil {
			if err := o.start(ctx); err != nil {
				return err
			}
		}
		o.key = row.AppendKey(o.key[:0], o.shape.key)
		o.span.Include(o.key)
		if err := o.writer.Write(row); err != nil || o.writer.Size() < o.table.limits.fileBytes {
			return err
		}
		return o.cut()
	}
}

func (o *output) start(ctx context.Context) error {
	id, err := uuid.NewV7() // It sorts by age.
	if err != nil {
		return err
	}
	o.name = "part-" + id.String() + ".snappy.parquet"
	o.draft, err = o.table.store.Create(ctx, path.Join(o.table.folder, o.name))
	if err != nil {
		return err
	}
	o.writer, o.span = datafile.NewWriter(o.draft, o.shape.columns, o.shape.bounded()), datafile.KeyRange{}
	return nil
}

// cut finishes the open file, if there is one.
func (o *output) cut() error {
	if o.draft == nil {
		return nil
	}
	stats, err := o.writer.Close()
	if err != nil {
		return err
	}
	draft := o.draft
	o.draft = nil
	// The name is new, so if it exists, the store's client has retried its own upload.
	if err := draft.Publish(); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	file := txlog.Add{Path: o.name, Partition: map[string]string{}, Size: o.writer.Size(), Modified: time.Now().UnixMilli(), Stats: stats}
	file.Tags = map[string]string{checksumTag: strconv.FormatUint(o.writer.Checksum(), 16)}
	if o.span.Min != "" {
		file.Tags[minKeyTag], file.Tags[maxKeyTag] = hex.EncodeToString([]byte(o.span.Min)), hex.EncodeToString([]byte(o.span.Max))
	}
	o.done(file)
	return nil
}

func (o *output) discard() {
	if o.draft != nil {
		o.draft.Discard()
	}
}
