package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
)

// commit publishes what actions returns as one log entry, with the seal of a batch. If
// another writer takes the version without changing anything that the revision depends
// on, commit tries the next version.
func (r *revision) commit(ctx context.Context, info txlog.CommitInfo, batch int64, actions func(now time.Time) ([]txlog.Action, error)) error {
	t := r.table
	for {
		if err := r.checkUnaltered(); err != nil {
			return err
		}
		sealed, err := r.sealVersions(ctx, batch)
		if err != nil {
			return err
		}
		now := time.Now()
		entry, err := actions(now)
		if err != nil {
			return err
		}
		if err := r.checkAddedExist(ctx); err != nil {
			return err
		}
		err = t.log.Commit(ctx, info, append(entry, t.txnActions(sealed, now)...))
		if err == nil {
			t.verdict = verdict{version: t.log.Version, files: hashNames(t.log.Files)}
		}
		if !errors.Is(err, txlog.ErrConflict) {
			// Even after an error the log may name the files, so they must stay.
			r.added = nil
			return err
		}
		if err := t.refresh(ctx); err != nil {
			return err
		}
		if err := r.checkStillValid(ctx); err != nil {
			return err
		}
	}
}

// checkAddedExist guards against a vacuum whose retention is shorter than the batch.
func (r *revision) checkAddedExist(ctx context.Context) error {
	for name := range r.added {
		_, err := r.table.store.Stat(ctx, path.Join(r.table.folder, name))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w, or another engine vacuumed %s before it was committed", target.ErrConflict, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *revision) checkStillValid(ctx context.Context) (err error) {
	r.from, err = r.table.checkUnmoved(ctx, r.from)
	if err != nil {
		return err
	}
	if err := r.checkUnaltered(); err != nil {
		return err
	}
	log := r.table.log
	valid := reflect.DeepEqual(log.Metadata, r.metadata) && (!r.exhaustive || len(log.Files) == len(r.removed))
	for _, file := range r.removed {
		live := log.Files[file.Path]
		valid = valid && live.ID() == file.ID()
	}
	if !valid {
		return fmt.Errorf("%w, or another engine changed the table's files or definition", target.ErrConflict)
	}
	return nil
}

// definitionActions returns the protocol and the metadata, where they change.
func (r *revision) definitionActions(now time.Time) (actions []txlog.Action, err error) {
	log := r.table.log
	zoneless := slices.ContainsFunc(r.shape.columns, func(c datafile.Column) bool { return c.Type.Name == datafile.TimestampNTZ })
	if protocol := log.Protocol.Allowing(zoneless); !reflect.DeepEqual(protocol, log.Protocol) {
		actions = append(actions, txlog.Action{Protocol: &protocol})
	}
	metadata := r.metadata
	if log.Exists() {
		stored, err := storedShape(log)
		if err != nil || maps.Equal(stored.properties, r.shape.properties) &&
			reflect.DeepEqual(stored.fields, r.shape.fields) {
			return actions, err
		}
	} else {
		metadata.ID, metadata.Created = uuid.NewString(), now.UnixMilli()
	}
	metadata.Format, metadata.Partitions = txlog.Format{Provider: "parquet", Options: map[string]string{}}, []string{}
	metadata.Properties = maps.Clone(r.shape.properties)
	metadata.Schema, err = formatFields(r.shape.fields)
	return append(actions, txlog.Action{Metadata: &metadata}), err
}

func (r *revision) fileActions(now time.Time, dataChange bool) []txlog.Action {
	var actions []txlog.Action
	for _, file := range inKeyOrder(r.removed) {
		actions = append(actions, txlog.Action{Remove: file.Removal(now, dataChange)})
	}
	for _, file := range inKeyOrder(r.added) {
		file.DataChange = dataChange
		actions = append(actions, txlog.Action{Add: &file})
	}
	return actions
}
