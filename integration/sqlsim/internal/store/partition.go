package store

import (
	"slices"
	"sort"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

// PartitionFunction divides the values of a type into ranges.
type PartitionFunction struct {
	ID      int32
	Name    string
	Type    sqltype.Type
	Compare sqltype.CompareFunc
	// Right puts each boundary into the range above it.
	Right bool
	// Boundaries is sorted, and shared between copies: replace it, never change it.
	Boundaries []sqltype.Value
}

// PartitionScheme puts all the partitions of a function on the only filegroup.
type PartitionScheme struct {
	ID, Function int32
	Name         string
}

// Placement says how an index is partitioned. The zero value is a single partition.
type Placement struct {
	Scheme PartitionScheme
	// Column is the column_id of the partitioning column.
	Column int32
}

// Partitioned reports whether the index lies on a partition scheme.
func (p Placement) Partitioned() bool { return p.Column != 0 }

// PartitionOf returns the partition of a value, counted from zero.
func (f *PartitionFunction) PartitionOf(v sqltype.Value) int {
	return sort.Search(len(f.Boundaries), func(i int) bool {
		order := f.Compare(v, f.Boundaries[i])
		return order < 0 || order == 0 && !f.Right
	})
}

// PartitionFunction returns the partition function of that name, or nil.
func (c *Catalog) PartitionFunction(name string) *PartitionFunction {
	return named(c, c.PartitionFunctions, name, func(f *PartitionFunction) string { return f.Name })
}

// PartitionScheme returns the partition scheme of that name, or nil.
func (c *Catalog) PartitionScheme(name string) *PartitionScheme {
	return named(c, c.PartitionSchemes, name, func(s *PartitionScheme) string { return s.Name })
}

// FunctionOf returns the function of a scheme. That of the zero scheme has no boundaries.
func (c *Catalog) FunctionOf(s PartitionScheme) *PartitionFunction {
	i := slices.IndexFunc(c.PartitionFunctions, func(f PartitionFunction) bool { return f.ID == s.Function })
	if i < 0 {
		return &PartitionFunction{}
	}
	return &c.PartitionFunctions[i]
}

// PartitionOf returns the partition of an index that holds a row, counted from zero.
func (s *State) PartitionOf(t *Table, ix *Index, row Row) int {
	if !ix.Partitioned() {
		return 0
	}
	return s.Catalog.FunctionOf(ix.Scheme).PartitionOf(row[t.ColumnByID(ix.Column)])
}

// PartitionSizes returns the number of rows in each partition of an index.
func (s *State) PartitionSizes(t *Table, ix *Index) []int {
	if len(ix.Storage) == 1 {
		return []int{ix.Len()}
	}
	sizes := make([]int, len(ix.Storage))
	for row := range ix.Scan(nil, false) {
		sizes[s.PartitionOf(t, ix, row)]++
	}
	return sizes
}

// NewStorage returns a partition_id that the database has not used. They rise, as SQL Server's do.
func (db *Database) NewStorage() int64 {
	const first, step = 72057594040000512, 1 << 16
	return first + int64(db.storages.Add(1))*step
}

// allocate gives storage to the indexes that are new or rebuilt.
func (tx *Tx) allocate(t *Table) {
	for _, ix := range t.Indexes {
		if ix.Storage != nil || ix.Disabled {
			continue
		}
		for range len(tx.Catalog.FunctionOf(ix.Scheme).Boundaries) + 1 {
			ix.Storage = append(ix.Storage, tx.db.NewStorage())
		}
	}
}

// EditStorage changes what sys.partitions says of a table, and not its modify_date.
func (tx *Tx) EditStorage(id int32, edit func(*Table)) error {
	old, err := tx.lockTable(id)
	if err != nil {
		return err
	}
	t := old.draft()
	edit(t)
	tx.State = tx.with(id, t)
	return nil
}

// ReplaceRows is AlterTable for a table that gets other rows, which may be another table's. Nothing is logged.
func (tx *Tx) ReplaceRows(id int32, alter func(*Table) error, rows []Row) error {
	_, err := tx.rewrite(id, alter, func(_, t *Table) ([]Row, error) {
		own := t.NewRows(len(rows))
		for i, row := range rows {
			copy(own[i], row)
			own[i] = append(own[i], sqltype.NewInt(t.counters.rowID.Add(1)))
		}
		return own, nil
	})
	return err
}
