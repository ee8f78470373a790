package engine

import (
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// side is the source or the target of ALTER TABLE ... SWITCH.
type side struct {
	*alteration
	// number is the partition, counted from zero. It has the rows inside, and the others have those outside.
	number          int
	inside, outside []store.Row
}

func switchError(number int, format string, args ...any) error {
	return sqltype.Errorf(number, "ALTER TABLE SWITCH statement failed. "+format, args...)
}

// switchPartition exchanges a partition with an empty one of another table, without logging its rows.
func (a *alteration) switchPartition(s *tsql.Switch, text string) error {
	target := &alteration{binder: a.binder, visit: a.visit, table: a.visit.lookup(s.Target)}
	switch {
	case target.table == nil || !a.visit.rights.onTable("ALTER", target.table):
		return missingObject(1088, s.Target)
	case target.table.ID == a.table.ID:
		return switchError(4955, "The source table and target table '%s' are same.", a.table.Name)
	case a.referrer() != "":
		return switchError(4967, "Source table '%s' contains primary key for constraint '%s'.", a.table.Name, a.referrer())
	}
	from, err := a.side(s.From)
	if err != nil {
		return err
	}
	to, err := target.side(s.To)
	if err != nil {
		return err
	}
	if err := from.checkColumns(to); err != nil {
		return err
	}
	if err := to.checkRows(from); err != nil {
		return err
	}
	for _, ix := range to.table.Indexes {
		if !ix.Disabled && twin(ix, from.table) == nil {
			return switchError(4947, "There is no identical index in source table '%s' for the index '%s' in target table '%s'.", from.table.Name, ix.Name, to.table.Name)
		}
	}
	oldSource := from.table
	if err := from.receive(SwitchOut, to.table, to.number, nil); err != nil {
		return err
	}
	if err := to.receive(SwitchIn, oldSource, from.number, from.inside); err != nil {
		return err
	}
	if a.session.engine.config.LogSwitches {
		a.writing.LogDDL(from.table, text)
		a.writing.LogDDL(to.table, text)
	}
	return nil
}

func (a *alteration) side(partition tsql.Expr) (s side, err error) {
	s.alteration = a
	base := a.table.Clustered()
	if base.Partitioned() {
		if partition == nil {
			return s, sqltype.Errorf(4911, "Cannot specify a partitioned table without partition number in ALTER TABLE SWITCH statement. The table '%s' is partitioned.", a.table.Name)
		}
		if s.number, err = a.partition(base, partition, 4950); err != nil {
			return s, err
		}
	}
	for _, ix := range a.table.Indexes {
		if !ix.Disabled && (ix.Scheme.Function != base.Scheme.Function || ix.Column != base.Column) {
			return s, switchError(7733, "The index '%s' is not partitioned as the table '%s' is.", ix.Name, a.table.Name)
		}
	}
	for row := range a.table.Rows() {
		if s.holds(row) {
			s.inside = append(s.inside, row)
		} else {
			s.outside = append(s.outside, row)
		}
	}
	return s, nil
}

func (s side) holds(row store.Row) bool {
	return s.writing.PartitionOf(s.table, s.table.Clustered(), row) == s.number
}

func (s side) checkColumns(to side) error {
	if len(s.table.Columns) != len(to.table.Columns) {
		return switchError(4943, "Tables '%s' and '%s' have different numbers of columns.", s.table.Name, to.table.Name)
	}
	for i, c := range s.table.Columns {
		switch other := to.table.Columns[i]; {
		case !s.sameName(c.Name, other.Name):
			return switchError(4942, "Column '%s' has a different name in table '%s'.", c.Name, to.table.Name)
		case c.Type != other.Type:
			return switchError(4944, "Column '%s' has a different type in table '%s'.", c.Name, to.table.Name)
		case c.Nullable != other.Nullable:
			return switchError(4985, "Column '%s' has a different nullability in table '%s'.", c.Name, to.table.Name)
		}
	}
	return nil
}

// checkRows tries each row, where SQL Server proves from the source's constraints that all will fit.
func (s side) checkRows(from side) error {
	base := s.table.Clustered()
	switch {
	case len(s.inside) > 0 && base.Partitioned():
		return switchError(4904, "The specified partition %d of target table '%s' must be empty.", s.number+1, s.table.Name)
	case len(s.inside) > 0:
		return switchError(4905, "The target table '%s' must be empty.", s.table.Name)
	case len(base.Storage) > 1 && !from.table.Clustered().Partitioned():
		if from.dependent(s.table.ColumnByID(base.Column), func(u use) bool { return u.kind == inCheck }) == "" {
			return switchError(4982, "Check constraints of source table '%s' allow values that are not allowed by range defined by partition %d on target table '%s'.", from.table.Name, s.number+1, s.table.Name)
		}
	}
	writer, err := s.newRowWriter(s.visit, s.table, "ALTER TABLE")
	if err == nil && slices.ContainsFunc(from.inside, func(row store.Row) bool { return !s.holds(row) || writer.check(row) != nil }) {
		err = switchError(4972, "Source table '%s' allows values that are not allowed by check constraints or partition function on target table '%s'.", from.table.Name, s.table.Name)
	}
	return err
}

// twin returns the index of another table that is defined as ix is, or nil.
func twin(ix *store.Index, t *store.Table) *store.Index {
	for _, other := range t.Indexes {
		if !other.Disabled && other.Clustered == ix.Clustered && other.Unique == ix.Unique && slices.Equal(other.Keys, ix.Keys) {
			return other
		}
	}
	return nil
}

// receive replaces the side's partition with rows, and with the storage that they had in a partition of another table.
func (s side) receive(kind Alteration, other *store.Table, partition int, rows []store.Row) error {
	err := s.writing.ReplaceRows(s.table.ID, func(t *store.Table) error {
		for _, ix := range t.Indexes {
			switch giver := twin(ix, other); {
			case ix.Disabled:
			case giver == nil:
				ix.Storage[s.number] = s.visit.db.NewStorage()
			default:
				ix.Storage[s.number] = giver.Storage[partition]
			}
		}
		return nil
	}, slices.Concat(s.outside, rows))
	if err != nil {
		return err
	}
	return s.announce(kind)
}
