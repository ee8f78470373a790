package sqlserver

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ctcast/ctcast/source"
)

const commandIDColumn = "__$command_id"

// definition is what the catalog says of an instance's two tables.
type definition struct {
	// columns are the captured ones, without those that are computed.
	columns  []*capturedColumn
	computed []source.Computed
	// described is columns as every listing shares them.
	described []source.Column
	// sourceColumns and changeColumns are all columns of each table.
	sourceColumns, changeColumns []*column
	sourceIndexes, changeIndexes []*index
	// capturedIDs has the source's id of every captured column, computed or not, in order.
	capturedIDs []int64
	// addedNames are the columns that ALTER TABLE added, folded.
	addedNames map[string]bool
	// garbled names the columns that are in another code page than the database. Capture
	// converts their text through the database's, which can lose characters.
	garbled   []string
	retypings []source.Retyping
	codePages map[string]int
	storage   []int64
	// untracked says that the server does not capture the table, although the instance exists.
	untracked bool
	// rowBytes is the memory that a row took in the last read, to size the next.
	rowBytes atomic.Int64
}

type capturedColumn struct {
	// ordinal numbers the column's bit in the update mask, from 1.
	ordinal  int
	inChange *column
	// inSource is nil once the column has been dropped.
	inSource *column
}

// index is a unique index that covers every row.
type index struct {
	id      int64
	name    string
	primary bool
	// scattered says that it is partitioned on a column other than its first.
	scattered bool
	parts     []indexPart
}

type indexPart struct {
	column     *column
	descending bool
}

// These queries take a scope's tables, and the column of those that has the table's id.
const (
	columnsSQL = `SELECT ct.object_id, c.column_id, c.name, c.system_type_id, c.user_type_id, TYPE_NAME(c.user_type_id),
  c.max_length, c.precision, c.scale, c.is_nullable, c.is_computed,
  c.collation_name, CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int), c.is_identity
FROM %s ct
JOIN sys.columns c ON c.object_id = ct.%s
ORDER BY ct.object_id, c.column_id`

	indexesSQL = `SELECT ct.object_id, i.index_id, i.name, i.is_primary_key, k.column_id, k.is_descending_key, k.partition_ordinal
FROM %s ct
JOIN sys.indexes i ON i.object_id = ct.%s
JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
WHERE i.is_unique = 1 AND i.has_filter = 0 AND i.is_disabled = 0 AND i.is_hypothetical = 0 AND k.key_ordinal > 0
ORDER BY ct.object_id, i.index_id, k.key_ordinal`
)

const (
	capturedSQL = `SELECT ct.object_id, c.column_name, c.column_id, c.column_ordinal, c.is_computed FROM %s ct
JOIN cdc.captured_columns c ON c.object_id = ct.object_id ORDER BY ct.object_id, c.column_ordinal`
	ddlSQL = `SELECT ct.object_id, h.ddl_command, h.ddl_lsn, h.required_column_update FROM %s ct
JOIN cdc.ddl_history h %s ON h.object_id = ct.object_id`
	// A default's definition is NULL for a login that may only select.
	defaultsSQL = `SELECT ct.object_id, d.parent_column_id, d.definition, CASE WHEN d.create_date > t.create_date THEN 1 ELSE 0 END
FROM %s ct
JOIN sys.objects t ON t.object_id = ct.source_object_id
JOIN sys.default_constraints d ON d.parent_object_id = ct.source_object_id`
	garbledSQL = `SELECT ct.object_id, c.column_id FROM %s ct
JOIN sys.columns c ON c.object_id = ct.source_object_id
WHERE c.system_type_id IN (167, 175) AND CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int) <>
  CAST(COLLATIONPROPERTY(CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS nvarchar(128)), 'CodePage') AS int)`
	untrackedSQL = `SELECT ct.object_id FROM %s ct JOIN sys.tables t ON t.object_id = ct.source_object_id WHERE t.is_tracked_by_cdc = 0`
	// The heap or the clustered index holds the rows.
	storageSQL = `SELECT ct.object_id, p.partition_id FROM %s ct
JOIN sys.partitions p ON p.object_id = ct.source_object_id WHERE p.index_id <= 1 ORDER BY ct.object_id, p.partition_id`
)

func loadDefinitions(c *conn, of scope, listed []*instance) error {
	byObject := make(map[int64]*definition, len(listed))
	for _, in := range listed {
		in.definition = &definition{addedNames: map[string]bool{}}
		byObject[in.objectID] = in.definition
	}
	columns := newColumnReader()
	const sourceTable, changeTable = "source_object_id", "object_id"
	steps := []struct {
		sql string
		add func(*definition, record)
	}{
		{fmt.Sprintf(columnsSQL, of.tables, sourceTable), func(d *definition, row record) {
			d.sourceColumns = append(d.sourceColumns, columns.read(row))
		}},
		{fmt.Sprintf(columnsSQL, of.tables, changeTable), func(d *definition, row record) {
			d.changeColumns = append(d.changeColumns, columns.read(row))
		}},
		{fmt.Sprintf(indexesSQL, of.tables, sourceTable), func(d *definition, row record) {
			d.sourceIndexes = addIndexPart(d.sourceIndexes, d.sourceColumns, row)
		}},
		{fmt.Sprintf(indexesSQL, of.tables, changeTable), func(d *definition, row record) {
			d.changeIndexes = addIndexPart(d.changeIndexes, d.changeColumns, row)
		}},
		{fmt.Sprintf(defaultsSQL, of.tables), func(d *definition, row record) {
			if c := columnWithID(d.sourceColumns, row.int(1)); c != nil {
				c.defaultSQL, c.lateDefault = row.text(2), row.int(3) == 1
			}
		}},
		{fmt.Sprintf(capturedSQL, of.tables), func(d *definition, row record) { d.capture(row.text(1), row.int(2), int(row.int(3)), row.bool(4)) }},
		{fmt.Sprintf(ddlSQL, of.tables, c.skipLocked), func(d *definition, row record) {
			for _, name := range addedColumns(row.text(1)) {
				d.addedNames[foldName(name)] = true
			}
			d.noteAlteration(row.text(1), row.lsn(2), row.bool(3))
		}},
		{fmt.Sprintf(garbledSQL, of.tables), func(d *definition, row record) {
			if c := columnWithID(d.sourceColumns, row.int(1)); c != nil {
				d.garbled = append(d.garbled, c.name)
			}
		}},
		{fmt.Sprintf(untrackedSQL, of.tables), func(d *definition, _ record) { d.untracked = true }},
		{fmt.Sprintf(storageSQL, of.tables), func(d *definition, row record) { d.storage = append(d.storage, row.int(1)) }},
	}
	for _, step := range steps {
		err := c.query(step.sql, of.args, func(row record) error {
			if d := byObject[row.int(0)]; d != nil {
				step.add(d, row)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, in := range listed {
		in.describeColumns()
		in.markMasked()
	}
	return nil
}

func (d *definition) describeColumns() {
	d.described, d.codePages = make([]source.Column, len(d.columns)), map[string]int{}
	for i, c := range d.columns {
		d.described[i] = c.describe()
		if c.inSource != nil && c.inSource.textCodePage() != 0 {
			d.codePages[c.inChange.name] = c.inSource.textCodePage()
		}
	}
}

// columnReader keeps one copy of each name and type, as a catalog repeats most of them.
type columnReader struct {
	names map[string]string
	types map[columnType]*columnType
}

func newColumnReader() columnReader {
	return columnReader{names: map[string]string{}, types: map[columnType]*columnType{}}
}

func (r columnReader) read(row record) *column {
	name := row.text(2)
	if r.names[name] == "" {
		r.names[name] = name
	}
	declared := columnType{
		systemType: row.int(3), userType: row.int(4), typeName: row.text(5),
		length: int(row.int(6)), precision: int(row.int(7)), scale: int(row.int(8)),
		nullable: row.bool(9), computed: row.bool(10), collation: row.text(11), codePage: row.int(12), identity: row.bool(13),
	}
	if r.types[declared] == nil {
		r.types[declared] = new(declared)
	}
	return &column{id: row.int(1), name: r.names[name], columnType: r.types[declared]}
}

func addIndexPart(indexes []*index, columns []*column, row record) []*index {
	if len(indexes) == 0 || indexes[len(indexes)-1].id != row.int(1) {
		indexes = append(indexes, &index{id: row.int(1), name: row.text(2), primary: row.bool(3)})
	}
	part := indexPart{column: columnWithID(columns, row.int(4)), descending: row.bool(5)}
	if part.column == nil {
		part.column = &column{columnType: &columnType{}} // dropped meanwhile; no captured column matches it
	}
	last := indexes[len(indexes)-1]
	last.scattered = last.scattered || len(last.parts) > 0 && row.int(6) > 0
	last.parts = append(last.parts, part)
	return indexes
}

func (d *definition) capture(name string, sourceID int64, ordinal int, computed bool) {
	at, _ := slices.BinarySearch(d.capturedIDs, sourceID)
	d.capturedIDs = slices.Insert(d.capturedIDs, at, sourceID)
	inChange := columnNamed(d.changeColumns, name)
	if inChange == nil {
		return
	}
	if computed {
		if c := inChange.describe(); c.Kind != 0 && c.Kind != source.Variant {
			d.computed = append(d.computed, source.Computed{Column: c, Place: len(d.columns)})
		}
		return
	}
	d.columns = append(d.columns, &capturedColumn{
		ordinal:  ordinal,
		inChange: inChange,
		inSource: columnWithID(d.sourceColumns, sourceID),
	})
}

func (d *definition) captures(inSource *column) bool {
	_, found := slices.BinarySearch(d.capturedIDs, inSource.id)
	return found
}

func (d *definition) column(name string) *capturedColumn {
	return find(d.columns, func(c *capturedColumn) bool { return c.inChange.name == name })
}

func (d *definition) hasCommandID() bool { return columnNamed(d.changeColumns, commandIDColumn) != nil }

// rowsWithin returns how many rows are likely to fit a limit.
func (d *definition) rowsWithin(rows, bytes int) int {
	const unknownValueBytes = 2 * valueBytes
	each := int(d.rowBytes.Load())
	if each == 0 {
		each = unknownValueBytes * (len(d.columns) + 1)
	}
	return max(1, min(rows, bytes/each))
}

func (d *definition) observe(rows, bytes int) {
	if rows > 0 {
		d.rowBytes.Store(int64(bytes / rows))
	}
}

func (x *index) columnNames() []string {
	names := make([]string, len(x.parts))
	for i, part := range x.parts {
		names[i] = part.column.name
	}
	return names
}

func columnWithID(columns []*column, id int64) *column {
	return find(columns, func(c *column) bool { return c.id == id })
}

func columnNamed(columns []*column, name string) *column {
	return find(columns, func(c *column) bool { return c.name == name })
}

func find[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}
