package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/internal/target/delta/datafile"
	"github.com/ctcast/ctcast/internal/target/delta/txlog"
)

// commit publishes the revision as one log entry, together with what actions
// returns. If another writer takes the version without touching what the
// revision rests on, it tries the next.
func (r *revision) commit(ctx context.Context, info txlog.CommitInfo, actions func() ([]txlog.Action, error)) error {
	for {
		entry, err := actions()
		if err != nil {
			return err
		}
		if err := r.table.log.Commit(ctx, info, entry); !errors.Is(err, txlog.ErrConflict) {
			// Even after an error the log may name the files, so they must stay.
			r.added = nil
			return err
		}
		if err := r.table.refresh(ctx); err != nil {
			return err
		}
		if err := r.checkStillValid(); err != nil {
			return err
		}
	}
}

func (r *revision) checkStillValid() error {
	if err := r.table.checkUnmoved(r.from); err != nil {
		return err
	}
	log := r.table.log
	valid := reflect.DeepEqual(log.Metadata, r.metadata) && (!r.exhaustive || len(log.Files) == len(r.removed))
	for path := range r.removed {
		_, live := log.Files[path]
		valid = valid && live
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
		actions = append(actions, txlog.Action{Remove: &txlog.Remove{Path: file.Path, Deleted: now.UnixMilli(), DataChange: dataChange, Size: file.Size}})
	}
	for _, file := range inKeyOrder(r.added) {
		file.DataChange = dataChange
		actions = append(actions, txlog.Action{Add: &file})
	}
	return actions
}
