package txlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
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
	return l.store.Replace(ctx, l.logName("_last_checkpoint"), fmt.Appendf(nil, `{"version":%d,"size":%d}`, l.Version, len(actions)))
}

// state returns the actions that rebuild the log, and forgets expired removals.
func (l *Log) state(now time.Time) []Action {
	actions := []Action{{Protocol: &l.Protocol}, {Metadata: &l.Metadata}}
	for _, txn := range l.Txns {
		actions = append(actions, Action{Txn: &txn})
	}
	for _, add := range l.Files {
		add.DataChange = false
		actions = append(actions, Action{Add: &add})
	}
	horizon, err := l.fileHorizon(now)
	for path, remove := range l.removed {
		if err == nil && remove.Deleted < horizon.UnixMilli() {
			delete(l.removed, path)
			continue
		}
		remove.DataChange = false
		actions = append(actions, Action{Remove: &remove})
	}
	return actions
}

func (l *Log) readCheckpoint(ctx context.Context, version int64, parts []string) error {
	for _, part := range parts {
		if err := l.readCheckpointPart(ctx, l.logName(part)); err != nil {
			return fmt.Errorf("read the checkpoint %s: %w", l.logName(part), err)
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

func (l *Log) readCheckpointPart(ctx context.Context, name string) (err error) {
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
			l.apply(recordOf(columns, row).action())
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
