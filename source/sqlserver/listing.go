package sqlserver

import (
	"fmt"
	"slices"
	"strings"
)

// stamp shows when an instance's definition has changed.
type stamp struct {
	// changeAltered and sourceAltered are the tables' modify_date. An index rebuild moves it too.
	changeAltered, sourceAltered int64
	// These three are empty where the login cannot see the object.
	schema, table, changeTable string
	// ddlCount counts the ALTER TABLE statements that capture has passed.
	ddlCount int64
}

// fitsChanges reports whether the definition that goes with one stamp still describes
// the changes captured by the time of another. The source table's date does not matter,
// as capture records an ALTER TABLE before any change that follows it. For indexes, see source.Page.Altered.
func (s stamp) fitsChanges(later stamp) bool {
	later.sourceAltered = s.sourceAltered
	return s == later
}

// fitsRows is fitsChanges for the source table's present rows.
func (s stamp) fitsRows(later stamp) bool {
	later.ddlCount = s.ddlCount
	return s == later
}

// scope is the instances that a query on the catalog covers.
type scope struct {
	// tables is cdc.change_tables, or a subquery like it.
	tables string
	args   params
}

func allInstances() scope { return scope{tables: "cdc.change_tables"} }

// alone covers one instance, and so meets no other table's locks.
func (in *instance) alone() scope { return among([]*instance{in}) }

// among covers a few instances. It repeats some, so that few texts serve all counts.
func among(instances []*instance) scope {
	var args params
	ids := make([]string, paddedWidth(len(instances)))
	for i := range ids {
		ids[i] = args.add(int32(instances[i%len(instances)].objectID))
	}
	return scope{`(SELECT object_id, source_object_id, create_date, start_lsn FROM cdc.change_tables WHERE object_id IN (` + strings.Join(ids, ", ") + `))`, args}
}

// stampsSQL selects each instance's identity, low end and stamp, and then any further columns.
func (c *conn) stampsSQL(of scope, catalogHint, further string) string {
	return fmt.Sprintf(`SELECT ct.object_id, ct.create_date, ct.start_lsn, c.modify_date, t.modify_date, s.name, t.name, c.name,
  (SELECT COUNT(*) FROM cdc.ddl_history h %[1]s WHERE h.object_id = ct.object_id)%[2]s
FROM %[3]s ct
LEFT JOIN sys.objects c %[4]s ON c.object_id = ct.object_id
LEFT JOIN sys.objects t %[4]s ON t.object_id = ct.source_object_id
LEFT JOIN sys.schemas s %[4]s ON s.schema_id = t.schema_id
ORDER BY ct.create_date, ct.object_id`, c.skipLocked, further, of.tables, catalogHint)
}

func readStamp(row record) stamp {
	return stamp{
		changeAltered: row.time(3).UnixMilli(), sourceAltered: row.time(4).UnixMilli(),
		schema: row.text(5), table: row.text(6), changeTable: row.text(7), ddlCount: row.int(8),
	}
}

// list returns the instances with their definitions, and waits for no table's DDL.
//
// It first reads the stamps uncommitted. One that equals the known stamp proves that no
// change was committed either, since dates only move forward. The other instances are
// then read as committed.
func (known *catalog) list(c *conn) ([]*instance, error) {
	listed, err := listInstances(c)
	if err != nil {
		return nil, err
	}
	var changed, guarded []*instance
	for _, in := range listed {
		was := known.instances[in.id]
		reusable := was != nil && !was.locked && !was.untracked
		if !reusable || was.stamp != in.stamp {
			changed = append(changed, in)
			continue
		}
		in.inherit(was)
		if len(in.masked) > 0 {
			guarded = append(guarded, in)
		}
	}
	if len(changed) == 0 && len(guarded) == 0 {
		return listed, nil
	}
	err = c.impatiently(func() error {
		// A mask moves its table's date, but a GRANT UNMASK does not.
		err := readUnlocked(c, guarded, findGuardedColumns, func(in *instance) { in.inherit(known.instances[in.id]) })
		if err != nil {
			return err
		}
		return readUnlocked(c, changed, loadInstances, known.standIn)
	})
	return slices.DeleteFunc(listed, func(in *instance) bool { return in.dropped }), err
}

func listInstances(c *conn) ([]*instance, error) {
	const settings = `,
  ct.source_object_id, ct.capture_instance, ct.role_name, ct.index_name, ct.filegroup_name, ct.supports_net_changes, ct.partition_switch`
	var listed []*instance
	err := c.query(c.stampsSQL(allInstances(), uncommitted, settings), nil, func(row record) error {
		listed = append(listed, &instance{
			id: instanceID(row), objectID: row.int(0), created: row.time(1), start: row.lsn(2), stamp: readStamp(row),
			sourceID: row.int(9), name: row.text(10), role: row.text(11), index: row.text(12), filegroup: row.text(13),
			netChanges: row.bool(14), partitionSwitch: row.bool(15),
		})
		return nil
	})
	// An uncommitted read can meet a row twice.
	return slices.CompactFunc(listed, func(a, b *instance) bool { return a.id == b.id }), err
}

// readUnlocked reads something about some instances, and calls locked for each one whose
// catalog rows it cannot get. It reads many together, unless that meets a lock.
func readUnlocked(c *conn, instances []*instance, read func(*conn, scope, []*instance) error, locked func(*instance)) error {
	const few = 4
	if len(instances) > few {
		if err := read(c, allInstances(), instances); !isLockTimeout(err) {
			return err
		}
	}
	for _, in := range instances {
		err := read(c, in.alone(), []*instance{in})
		if isLockTimeout(err) {
			locked(in)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// loadInstances reads the stamps first. A change after that makes them stale, so that the
// next listing loads the definitions again.
func loadInstances(c *conn, of scope, instances []*instance) error {
	stamps := map[string]stamp{}
	err := c.query(c.stampsSQL(of, "", ""), of.args, func(row record) error {
		stamps[instanceID(row)] = readStamp(row)
		return nil
	})
	if err != nil {
		return err
	}
	for _, in := range instances {
		var exists bool
		in.stamp, exists = stamps[in.id]
		in.dropped = !exists
	}
	if err := findGuardedColumns(c, of, instances); err != nil {
		return err
	}
	return loadDefinitions(c, of, instances)
}

// standIn gives an instance that is under open DDL its known definition, if that still
// fits its changes, as it does during an index rebuild. Otherwise it marks it as locked.
func (known *catalog) standIn(in *instance) {
	was := known.instances[in.id]
	if was != nil && !was.locked && was.fitsChanges(in.stamp) {
		in.inherit(was)
		return
	}
	if was != nil {
		in.stamp = was.stamp // an open rename or drop may yet be rolled back
	}
	in.locked, in.definition = true, &definition{}
}

func (in *instance) inherit(was *instance) {
	in.stamp, in.definition = was.stamp, was.definition
	in.masked, in.guarded = was.masked, was.guarded
}
