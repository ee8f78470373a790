// Package store keeps databases in memory: tables and their indexes, transactions and the log.
//
// A State is an immutable picture of a database, so readers take no locks. A Tx builds the next
// one; conflicts between transactions are found row by row.
//
// For extensions:
//
//	db.Name, db.ID, db.Collation, db.State(), db.Advance(), db.Update(ctx, func(*Tx) error)
//	State (embedded in Tx): Table(id), Lookup(schema, name), Tables(), Log(), Catalog
//	Catalog: CDCEnabled, ReadOnly, Extension, Schema(name), SchemaName(id), Principal(name)
//	tx.EditCatalog() (*Catalog, error), then its fields, AddSchema(name), DropSchema, AddRole(name)
//	tx.CreateTable(Table{SchemaID, Name, Columns, Indexes, Shipped}) (*Table, error)
//	tx.AlterTable(id, func(*Table) error) (*Table, error)     definition only, as for Tracked
//	tx.AlterColumn(id, position, sqltype.Type) error, tx.DropTable(id) error
//	tx.Insert(id, []Row), tx.Apply(id, []Change, nil), tx.ConsumeLog(n), tx.Now()
//	table.NewRows(n), table.Rows(), table.Clustered(), table.PrimaryKey(), table.Column(name), table.Len()
//	index.Scan(Range, backwards) iter.Seq[Row], index.Keys
package store
