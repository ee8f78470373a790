package cdc

import (
	"maps"
	"slices"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

func cleanupProcedures() []engine.Procedure {
	return []engine.Procedure{{Name: "sp_cdc_cleanup_change_table", Run: ownersOnly(cleanChangeTable), Params: []engine.Param{
		required("@capture_instance", sqltype.SysName()), required("@low_water_mark", lsnType()), optional(threshold, bigintType()),
	}}}
}

func cleanChangeTable(call *engine.Call) error {
	job, err := defaultSettings(cleanupJob).with(call)
	if err != nil {
		return err
	}
	name, mark := textArg(call, "@capture_instance"), call.Arg("@low_water_mark")
	in := registryOf(call.State).named(call.Database, name)
	if in == nil {
		return sqltype.Errorf(22960, "Change data capture instance '%s' has not been enabled in database '%s'.", name, call.Database.Name)
	}
	if !mark.IsNull() {
		if mark, err = checkedMark(call.State, in, mark); err != nil {
			return err
		}
	}
	return clean(call, []*instance{in}, mark, job[threshold])
}

// checkedMark lowers a valid mark to the first LSN with the same commit time.
func checkedMark(state *store.State, in *instance, mark sqltype.Value) (sqltype.Value, error) {
	mapping, err := metadata(state, timeMapping)
	if err != nil {
		return mark, err
	}
	row := mappingOf(mapping, mark)
	if row == nil {
		return mark, sqltype.Errorf(22964, "LSN 0x%X, specified as the new low end point for change table cleanup, "+
			"must represent the start_lsn value of a current entry in the cdc.lsn_time_mapping table.", mark.Raw())
	}
	low, err := startLSN(state, in)
	if err != nil {
		return mark, err
	}
	if compareLSN(mark, low) < 0 {
		return mark, sqltype.Errorf(22957, "LSN 0x%X, specified as the new low endpoint for the change table associated with "+
			"capture instance '%s', is not within the Change Data Capture timeline.", mark.Raw(), in.name)
	}
	return firstCommit(mapping, func(at sqltype.Value) bool { return at == row[mappingEndTime] }), nil
}

// firstCommit returns the lowest LSN whose commit time is wanted, or NULL.
func firstCommit(mapping *store.Table, wanted func(sqltype.Value) bool) sqltype.Value {
	for row := range mapping.Rows() {
		if wanted(row[mappingEndTime]) {
			return row[mappingLSN]
		}
	}
	return sqltype.Null()
}

// cleanExpired is the cleanup job. Retention is measured back from the newest commit, not from now.
func cleanExpired(call *engine.Call, job settings) error {
	mapping, err := metadata(call.State, timeMapping)
	if err != nil || mapping.Len() == 0 {
		return err
	}
	newest, kept := newestMapping(mapping)[mappingEndTime], time.Duration(job[retention])*time.Minute
	mark := firstCommit(mapping, func(at sqltype.Value) bool { return between(at, newest) <= kept })
	return clean(call, registryOf(call.State).all(), mark, job[threshold])
}

// clean first raises the instances' low ends to the mark, in one transaction, and only then deletes
// what lies below them, in batches.
func clean(call *engine.Call, instances []*instance, mark sqltype.Value, batch int64) error {
	lows := map[int32]sqltype.Value{}
	var mapping *store.Table
	err := call.Write(func(tx *store.Tx) (err error) {
		for _, in := range instances {
			if err := raiseStartLSN(tx, in, mark); err != nil {
				return err
			}
		}
		for _, in := range registryOf(tx.State).all() {
			if lows[in.changeTable], err = startLSN(tx.State, in); err != nil {
				return err
			}
		}
		mapping, err = metadata(tx.State, timeMapping)
		return err
	})
	if err != nil || len(lows) == 0 {
		return err
	}
	for _, in := range instances {
		if err := deleteBelow(call, in.changeTable, lows[in.changeTable], batch); err != nil {
			return err
		}
	}
	return deleteBelow(call, mapping.ID, slices.MinFunc(slices.Collect(maps.Values(lows)), compareLSN), batch)
}

// deleteBelow deletes from a table that is clustered on an LSN in its first column.
func deleteBelow(call *engine.Call, table int32, low sqltype.Value, batch int64) error {
	for more := true; more; {
		err := call.Write(func(tx *store.Tx) error {
			t := tx.Table(table)
			if more = false; t == nil {
				return nil
			}
			var changes []store.Change
			for row := range t.Rows() {
				if more = compareLSN(row[0], low) < 0; !more || int64(len(changes)) == batch {
					break
				}
				changes = append(changes, store.Change{Before: row})
			}
			return tx.Apply(table, changes, nil)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
