package sqlserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

// instance is a row of cdc.change_tables.
type instance struct {
	id, name           string
	objectID, sourceID int64
	created            time.Time
	stamp
	start                       lsn
	role, index, filegroup      string
	netChanges, partitionSwitch bool
	guarded                     map[string]string
	// masked names the columns that have a mask in either table.
	masked []string
	// locked says that open DDL kept its definition from being read, and dropped that it
	// went while it was being listed.
	locked, dropped bool
	*definition
	lastQuery atomic.Pointer[changeQuery]
}

func (in *instance) version() string {
	return fmt.Sprintf("%d %d %q %q %d %v", in.changeAltered, in.sourceAltered, in.schema, in.table, in.ddlCount, in.guarded)
}

func (in *instance) sourceName() string {
	return mssqlclient.QuoteName(in.schema) + "." + mssqlclient.QuoteName(in.table)
}
func (in *instance) changeName() string { return "cdc." + mssqlclient.QuoteName(in.changeTable) }

// orderColumns is the only order in which changes can be replayed or resumed.
func (in *instance) orderColumns() []string {
	if in.hasCommandID() {
		return []string{"__$start_lsn", commandIDColumn, "__$seqval", "__$operation"}
	}
	return []string{"__$start_lsn", "__$seqval", "__$operation"}
}

// describe takes the folded names of all instances, so that it can propose a free name
// for a new one.
func (in *instance) describe(taken map[string]bool) source.Capture {
	capture := source.Capture{ID: in.id, Name: in.name, Version: in.version(), Start: in.start.start(), Guarded: in.guarded}
	capture.Fault = in.fault()
	if capture.Fault != nil {
		return capture
	}
	for _, c := range in.columns {
		if c.inSource == nil {
			capture.Dropped = append(capture.Dropped, c.inChange.name)
		}
	}
	for _, c := range in.sourceColumns {
		if c.computed || !in.captures(c) {
			capture.Uncaptured = append(capture.Uncaptured, c.name)
		}
	}
	capture.Columns, capture.Computed = in.described, in.computed
	capture.CodePages, capture.Retypings = in.codePages, in.retypings
	capture.Garbled, capture.Unordered = in.garbled, !in.hasCommandID()
	capture.Unwritten, capture.RewriteSQL = in.unwrittenColumns(), "ALTER TABLE "+in.sourceName()+" REBUILD;"
	if in.partitionSwitch {
		capture.Storage = in.storage
	}
	capture.Untestable = in.untestableColumns()
	capture.Keys, capture.KeyFault = in.keys()
	for _, c := range in.addedColumns() {
		capture.Added = append(capture.Added, c.name)
	}
	if len(capture.Added) > 0 {
		name := nextInstanceName(in.name, taken)
		capture.RecaptureSQL = func(added []string) string { return in.recaptureSQL(name, added) }
	}
	capture.DropSQL, capture.Declarations = in.dropSQL(), in.declarations
	capture.Warnings = in.warnings()
	return capture
}

func (in *instance) fault() error {
	switch {
	case in.locked:
		return source.Errorf(source.ErrBusy,
			"an open schema change or index rebuild locks the definition of capture instance %q or its table; the table goes on when that ends", in.name)
	case in.table == "":
		return source.Errorf(source.ErrUnreadable,
			"the table of capture instance %q was dropped, or the login cannot see it; if it exists, "+
				"run GRANT SELECT ON that table TO the login's user, and remove any DENY on it; a db_owner can find its name with sys.sp_cdc_help_change_data_capture", in.name)
	case in.changeTable == "":
		return source.Errorf(source.ErrUnreadable,
			"the login cannot see the change table of capture instance %q; run GRANT SELECT ON SCHEMA::cdc TO its user, and remove any DENY on it", in.name)
	case in.untracked:
		return source.Errorf(source.ErrUnreadable,
			"capture instance %q was only half created, and captures nothing; drop it, enable CDC for the table again, and run `ctcast snapshot` for it. To drop it: %s", in.name, in.dropSQL())
	}
	return nil
}

// describe takes the type from the change table, which is what reads return,
// even while an ALTER of the source has not been captured yet.
func (c *capturedColumn) describe() source.Column {
	described := c.inChange.describe()
	described.Nullable = c.inSource == nil || c.inSource.nullable
	if c.inSource != nil && c.inSource.systemType == typeRowVersion {
		described.SQLType, _ = c.inSource.baseType()
	}
	// Debezium, whose schemas alone show defaults, gives an alias type none.
	if c.inSource != nil && c.inSource.userType == c.inSource.systemType {
		described.Default = c.inSource.defaultSQL
	}
	return described
}

// keys ranks the primary key first, then the index named when CDC was enabled.
func (in *instance) keys() (keys []source.Key, fault string) {
	const primary, named, other = 0, 1, 2
	rank := func(x *index) int {
		switch {
		case x.primary:
			return primary
		case x.name == in.index:
			return named
		}
		return other
	}
	ranked := slices.Clone(in.sourceIndexes)
	slices.SortStableFunc(ranked, func(a, b *index) int { return rank(a) - rank(b) })
	for _, x := range ranked {
		key, why := in.key(x)
		key.Foremost = x == slices.MinFunc(ranked, jdbcOrder)
		if why == "" {
			keys = append(keys, key)
		} else if fault == "" && rank(x) != other {
			fault = why
		}
	}
	return keys, fault
}

// jdbcOrder puts the primary key first, then the clustered index, then the rest by name.
func jdbcOrder(a, b *index) int {
	rank := func(x *index) int {
		const clusteredID = 1
		return slices.Index([]bool{x.primary, x.id == clusteredID, true}, true)
	}
	return cmp.Or(rank(a)-rank(b), strings.Compare(foldName(a.name), foldName(b.name)))
}

func (in *instance) key(x *index) (key source.Key, fault string) {
	key = source.Key{Columns: x.columnNames(), Ordered: true, Scattered: x.scattered, Protected: x.name == in.index}
	for _, part := range x.parts {
		switch c := part.column; {
		case c.computed:
			return key, fmt.Sprintf("key column %q is computed, and CDC captures computed columns as NULL", c.name)
		case !in.captures(c):
			return key, fmt.Sprintf("key column %q is not captured by instance %q", c.name, in.name)
		default:
			key.Nullable = key.Nullable || c.nullable
			key.Ordered = key.Ordered && c.bindable()
		}
	}
	return key, ""
}

// addedColumns leaves out those that the DBA chose not to capture: only a
// column that the DDL history shows being added counts.
func (in *instance) addedColumns() []*column {
	var added []*column
	for _, c := range in.sourceColumns {
		if !in.captures(c) && !c.computed && in.addedNames[foldName(c.name)] {
			added = append(added, c)
		}
	}
	return added
}

func (in *instance) warnings() []string {
	var warnings []string
	if !in.hasCommandID() {
		warnings = append(warnings, fmt.Sprintf("change table %s has no %s, so it is read in LSN and seqval order, in which an update "+
			"of several keys can put an insert before the delete that it follows; update SQL Server and create a new capture instance",
			in.changeName(), commandIDColumn))
	}
	if !slices.ContainsFunc(in.changeIndexes, func(x *index) bool { return slices.Equal(x.columnNames(), in.orderColumns()) }) {
		warnings = append(warnings, fmt.Sprintf("change table %s has no index on (%s), so each read sorts; create a new capture instance",
			in.changeName(), strings.Join(in.orderColumns(), ", ")))
	}
	if len(in.sourceIndexes) > 0 && !slices.ContainsFunc(in.sourceIndexes, func(x *index) bool { return !x.scattered }) {
		warnings = append(warnings, "no unique index begins with the partitioning column or is unpartitioned, so a load takes one pass that cannot resume")
	}
	var computed []string
	for _, c := range in.sourceColumns {
		if c.computed && in.captures(c) {
			computed = append(computed, c.name)
		}
	}
	if len(computed) > 0 {
		warnings = append(warnings, fmt.Sprintf("computed columns %q are left out, as CDC never captures their values", computed))
	}
	return warnings
}

// foldName ignores letter case, as most databases do.
func foldName(name string) string { return strings.ToLower(name) }
