package engine

import (
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

const dataspacePermission = "ALTER ANY DATASPACE"

func (b *batch) createPartitionFunction(s *tsql.CreatePartitionFunction) error {
	return b.editCatalog(dataspacePermission, func(bound *binder, v *visit, c *store.Catalog) error {
		if c.PartitionFunction(s.Name) != nil {
			return objectExists(s.Name)
		}
		declared, err := bound.declaredType(s.Type)
		if err != nil {
			return err
		}
		f := store.PartitionFunction{ID: v.db.NewObject(0, s.Name).ID, Name: s.Name, Type: declared.Base, Right: s.Right}
		if f.Compare, err = sqltype.Comparator(f.Type); err != nil {
			return err
		}
		f.Boundaries, err = mapAll(s.Boundaries, func(e tsql.Expr) (sqltype.Value, error) { return bound.valueAs(e, f.Type) })
		if err != nil {
			return err
		}
		slices.SortFunc(f.Boundaries, f.Compare)
		if len(slices.CompactFunc(f.Boundaries, func(x, y sqltype.Value) bool { return f.Compare(x, y) == 0 })) < len(s.Boundaries) {
			return sqltype.Errorf(7708, "Duplicate range boundary values are not allowed in partition function boundary values list.")
		}
		c.PartitionFunctions = append(c.PartitionFunctions, f)
		return nil
	})
}

func (b *batch) createPartitionScheme(s *tsql.CreatePartitionScheme) error {
	return b.editCatalog(dataspacePermission, func(_ *binder, v *visit, c *store.Catalog) error {
		f := c.PartitionFunction(s.Function)
		switch {
		case f == nil:
			return invalidObject(tsql.ObjectName{Name: s.Function})
		case c.PartitionScheme(s.Name) != nil:
			return objectExists(s.Name)
		}
		c.PartitionSchemes = append(c.PartitionSchemes, store.PartitionScheme{ID: v.db.NewObject(0, s.Name).ID, Function: f.ID, Name: s.Name})
		return nil
	})
}

// alterPartitionScheme has nothing to record, as there is one filegroup.
func (b *batch) alterPartitionScheme(s *tsql.AlterPartitionScheme) error {
	return b.editCatalog(dataspacePermission, func(_ *binder, _ *visit, c *store.Catalog) error {
		if c.PartitionScheme(s.Name) == nil {
			return cannotFind("partition scheme", s.Name)
		}
		return nil
	})
}

// alterPartitionFunction adds or removes the partition that holds the boundary. The others keep their storage.
func (b *batch) alterPartitionFunction(s *tsql.AlterPartitionFunction) error {
	return b.editCatalog(dataspacePermission, func(bound *binder, v *visit, c *store.Catalog) error {
		f := c.PartitionFunction(s.Name)
		if f == nil {
			return cannotFind("partition function", s.Name)
		}
		boundary, err := bound.valueAs(s.Boundary, f.Type)
		if err != nil {
			return err
		}
		at, found := slices.BinarySearchFunc(f.Boundaries, boundary, f.Compare)
		switch {
		case s.Split && found:
			return sqltype.Errorf(7721, "Duplicate range boundary values are not allowed in partition function boundary values list.")
		case s.Split:
			f.Boundaries = slices.Insert(slices.Clone(f.Boundaries), at, boundary)
		case found:
			f.Boundaries = slices.Delete(slices.Clone(f.Boundaries), at, at+1)
		default:
			return sqltype.Errorf(7715, "The specified partition range value could not be found.")
		}
		if f.Right {
			at++
		}
		return bound.editPartitions(f, func(storage []int64) []int64 {
			if s.Split {
				return slices.Insert(storage, at, v.db.NewStorage())
			}
			return slices.Delete(storage, at, at+1)
		})
	})
}

// editPartitions changes the storage of every index that a function divides.
func (b *binder) editPartitions(f *store.PartitionFunction, edit func([]int64) []int64) error {
	divided := func(ix *store.Index) bool { return ix.Scheme.Function == f.ID && !ix.Disabled }
	for t := range b.writing.Tables() {
		if !slices.ContainsFunc(t.Indexes, divided) {
			continue
		}
		err := b.writing.EditStorage(t.ID, func(t *store.Table) {
			for _, ix := range t.Indexes {
				if divided(ix) {
					ix.Storage = edit(ix.Storage)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// partitionCall compiles $PARTITION.function(value).
func (b *binder) partitionCall(call *tsql.Call) (expr, error) {
	v, err := b.visit(call.Name.Database)
	if err != nil {
		return expr{}, err
	}
	f := v.state.Catalog.PartitionFunction(call.Name.Name)
	if f == nil {
		return expr{}, invalidObject(tsql.ObjectName{Name: call.Name.Name})
	}
	eval := func(args []sqltype.Value) (sqltype.Value, error) { return number(f.PartitionOf(args[0]) + 1), nil }
	return b.invoke(f.Name, &scalarFunction{result: intType(), params: []sqltype.Type{f.Type}, eval: eval}, call.Args)
}

// placement resolves an ON clause. Without one, an index is partitioned as its table is.
func (a *alteration) placement(on *tsql.Placement) (store.Placement, error) {
	switch {
	case on == nil:
		return a.table.Clustered().Placement, nil
	case on.Scheme == "":
		return store.Placement{}, nil
	}
	scheme := a.writing.Catalog.PartitionScheme(on.Scheme)
	if scheme == nil {
		return store.Placement{}, sqltype.Errorf(1921, "Invalid partition scheme '%s' specified.", on.Scheme)
	}
	position, err := columnPosition(a.table, on.Column)
	if err != nil {
		return store.Placement{}, err
	}
	c, f := a.table.Columns[position], a.writing.Catalog.FunctionOf(*scheme)
	if c.Type != f.Type {
		return store.Placement{}, sqltype.Errorf(7726, "Partition column '%s' has data type %s which is different from the partition function '%s' parameter data type %s.", c.Name, c.Type, f.Name, f.Type)
	}
	return store.Placement{Scheme: *scheme, Column: c.ID}, nil
}

// place moves a new table's heap.
func (a *alteration) place(on *tsql.Placement) error {
	placement, err := a.placement(on)
	if err != nil || !placement.Partitioned() {
		return err
	}
	return a.edit(AddIndex, func(t *store.Table) error {
		t.Clustered().Placement, t.Clustered().Storage = placement, nil
		return nil
	}, nil)
}

// partition evaluates a partition number, and returns it counted from zero. missing is the
// statement's error number for a partition that the index lacks.
func (a *alteration) partition(ix *store.Index, written tsql.Expr, missing int) (int, error) {
	n, err := a.valueAs(written, intType())
	if err == nil && (n.Int() < 1 || n.Int() > int64(len(ix.Storage))) {
		err = sqltype.Errorf(missing, "The statement failed because partition number %d does not exist.", n.Int())
	}
	return int(n.Int()) - 1, err
}

// renew gives new storage to one partition of an index or, if partition is nil, to all.
func (a *alteration) renew(ix *store.Index, partition tsql.Expr) error {
	switch {
	case partition == nil:
		ix.Storage = nil
		return nil
	case !ix.Partitioned():
		return sqltype.Errorf(7729, "Cannot specify partition number in the alter index statement as the index '%s' is not partitioned.", ix.Name)
	}
	n, err := a.partition(ix, partition, 7730)
	if err == nil {
		ix.Storage[n] = a.visit.db.NewStorage()
	}
	return err
}

// rebuildTable takes a heap's indexes along, as they point at its rows.
func (a *alteration) rebuildTable(partition tsql.Expr) error {
	return a.edit(AddIndex, func(t *store.Table) error {
		for i, ix := range t.Indexes {
			if i > 0 && t.Clustered().Clustered || ix.Disabled {
				continue
			}
			if err := a.renew(ix, partition); err != nil {
				return err
			}
		}
		return nil
	}, nil)
}

// setRowCount makes sys.partitions report a number of rows, or the true one if rows is nil.
func (a *alteration) setRowCount(rows *int) error {
	return a.writing.EditStorage(a.table.ID, func(t *store.Table) {
		t.Miscount = 0
		if rows != nil {
			t.Miscount = *rows - t.Len()
		}
	})
}
