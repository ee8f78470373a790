package sqlsim

import "context"

// FilterRows stands for a row-level security policy on "schema.table": only
// rows that meet the predicate, a T-SQL condition on its columns, can be read,
// updated or deleted. As on SQL Server, that holds for administrators too, and
// neither for sys.partitions nor for change tables.
func (s *Server) FilterRows(ctx context.Context, database, table, predicate string) error {
	admin, err := s.engine.Open("sa", s.password, database)
	if err != nil {
		return err
	}
	defer admin.Close()
	return admin.FilterRows(ctx, table, predicate)
}
