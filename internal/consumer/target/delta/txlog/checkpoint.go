package txlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/ctcast/ctcast/internal/client/store"
)

const defaultCheckpointInterval = 10

// CheckpointDue reports whether enough commits have passed since the last checkpoint.
func (l *Log) CheckpointDue() bool {
	interval, err := strconv.ParseInt(l.Metadata.Properties["delta.checkpointInterval"], 10, 64)
	if err != nil || interval < 1 {
		interval = defaultCheckpointInterval
	}
	return l.Version-l.checkpointed >= interval
}

// Checkpoint writes the whole state, so that readers need no earlier commit.
func (l *Log) Checkpoint(ctx context.Context) error {
	actions := l.state(time.Now())
	draft, err := l.store.Create(ctx, l.logName(fmt.Sprintf("%020d.checkpoint.parquet", l.Version)))
	if err != nil {
		return err
	}
	if err := parquet.Write(draft, actions, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1),
		parquet.DefaultEncoding(&parquet.Plain)); err != nil {
		draft.Discard()
		return err
	}
	switch err := draft.Publish(); {
	case errors.Is(err, fs.ErrExist):
		l.checkpointed = l.Version
		return nil
	case err != nil:
		return err
	}
	l.checkpointed = l.Version
	// On a disk Spark keeps a checksum beside each file, and takes a mismatch for damage.
	if store.OnDisk(l.store) {
		if err := l.store.Delete(ctx, l.logName("._last_checkpoint.crc")); err != nil {
			return err
		}
	}
	return l.store.Replace(ctx, l.logName("_last_checkpoint"), fmt.Appendf(nil, `{"version":%d,"size":%d}`, l.Version, len(actions)))
}

// state returns the actions that rebuild the log, and forgets expired removals.
func (l *Log) state(now time.Time) []Action {
	actions := []Action{{Protocol: &l.Protocol}, {Metadata: &l.Metadata}}
	for _, txn := range l.Txns {
		actions = append(actions, Action{Txn: &txn})
	}
	for _, domain := range l.domains {
		actions = append(actions, Action{Domain: &domain})
	}
	for _, add := range l.Files {
		add.DataChange = false
		actions = append(actions, Action{Add: &add})
	}
	horizon, err := l.fileHorizon(now)
	for id, remove := range l.removed {
		if err == nil && remove.Deleted < horizon.UnixMilli() {
			delete(l.removed, id)
			continue
		}
		remove.DataChange = false
		actions = append(actions, Action{Remove: &remove})
	}
	return actions
}

func (l *Log) readCheckpoint(ctx context.Context, version int64, parts []string) error {
	var sidecars []string
	for _, part := range parts {
		err := l.readCheckpointPart(ctx, part, func(action Action) {
			if action.Sidecar != nil {
				sidecars = append(sidecars, path.Join("_sidecars", path.Base(action.Sidecar.Path)))
			}
			l.apply(action)
		})
		if err != nil {
			return err
		}
	}
	for _, sidecar := range sidecars {
		if err := l.readCheckpointPart(ctx, sidecar, l.apply); err != nil {
			return err
		}
	}
	l.Version, l.checkpointed = version, version
	entry, err := l.store.Read(ctx, l.commitName(version))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	l.entry = entry
	return err
}

func (l *Log) readCheckpointPart(ctx context.Context, part string, each func(Action)) error {
	name := l.logName(part)
	if path.Ext(name) == ".json" {
		_, actions, err := l.readEntry(ctx, name)
		for _, action := range actions {
			each(action)
		}
		return err
	}
	if err := l.readParquet(ctx, name, each); err != nil {
		return fmt.Errorf("read the checkpoint %s: %w", name, err)
	}
	return nil
}

func (l *Log) readParquet(ctx context.Context, name string, each func(Action)) (err error) {
	file, err := l.store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	content, err := parquet.OpenFile(file, file.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	columns := content.Schema().Columns()
	reader := parquet.NewReader(content)
	defer func() { err = errors.Join(err, reader.Close()) }()
	for rows := make([]parquet.Row, 64); ; {
		n, err := reader.ReadRows(rows)
		for _, row := range rows[:n] {
			each(recordOf(columns, row).action())
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
