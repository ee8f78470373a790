package store

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

// State is an immutable picture of a database.
type State struct {
	Catalog *Catalog

	tables *btree.Map[int32, *Table]
	names  *btree.Map[string, int32]
	log    []*Commit
}

// Table returns the table with that object id, or nil.
func (s *State) Table(id int32) *Table {
	t, _ := s.tables.Get(id)
	return t
}

// Lookup returns the table of that name, or nil.
func (s *State) Lookup(schema, name string) *Table {
	owner := s.Catalog.Schema(schema)
	if owner == nil {
		return nil
	}
	return s.lookup(owner.ID, name)
}

func (s *State) lookup(schemaID int32, name string) *Table {
	id, _ := s.names.Get(s.nameKey(schemaID, name))
	return s.Table(id)
}

// Tables yields every table, by object id.
func (s *State) Tables() iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		s.tables.Scan(func(_ int32, t *Table) bool { return yield(t) })
	}
}

// QualifiedName returns schema.table.
func (s *State) QualifiedName(t *Table) string {
	return s.Catalog.SchemaName(t.SchemaID) + "." + t.Name
}

func (s *State) nameKey(schemaID int32, name string) string {
	return string(schemaID) + s.Catalog.collation.Fold(name)
}

// with returns the state in which id is the table t, or nothing if t is nil.
func (s *State) with(id int32, t *Table) *State {
	next, tables, names := *s, *s.tables, *s.names // duplicates, as in Index.fork
	next.tables = tables.Copy()
	old := s.Table(id)
	if t == nil {
		next.tables.Delete(id)
	} else {
		next.tables.Set(id, t)
	}
	if old != nil && t != nil && old.Name == t.Name && old.SchemaID == t.SchemaID {
		return &next
	}
	next.names = names.Copy()
	if old != nil {
		key := s.nameKey(old.SchemaID, old.Name)
		if holder, _ := s.names.Get(key); holder == id {
			next.names.Delete(key)
		}
	}
	if t != nil {
		next.names.Set(s.nameKey(t.SchemaID, t.Name), id)
	}
	return &next
}

// Catalog is everything about a database but its tables.
type Catalog struct {
	Schemas    []Schema
	Aliases    []Alias
	Principals []Principal
	Grants     []Grant
	Functions  []Function
	Policies   []Policy
	Sequences  []*Sequence
	// PassedOver names the objects whose definitions the simulator has passed over.
	PassedOver []Object

	PartitionFunctions []PartitionFunction
	PartitionSchemes   []PartitionScheme

	CDCEnabled, ReadOnly, SingleUser, Offline bool
	ReadCommittedSnapshot, SnapshotIsolation  bool
	Recovery                                  string
	// GUID identifies the database, Family its origin, and Fork its history since the last restore.
	GUID, Family, Fork sqltype.Value
	// Extension is an immutable value that an extension wants committed and backed up with the database.
	Extension any

	collation *sqltype.Collation
}

// Schema is a namespace for tables and types.
type Schema struct {
	ID   int32
	Name string
}

// Alias is a type made by CREATE TYPE ... FROM.
type Alias struct {
	ID, SchemaID int32
	Name         string
	Base         sqltype.Type
	Nullable     bool
}

// Principal is a database user or role.
type Principal struct {
	ID                         int32
	Name, Login, DefaultSchema string
	Role                       bool
	// MemberOf and Properties are shared between copies: replace them, never change them.
	MemberOf   []int32
	Properties []string
}

// Grant is a permission granted or denied on a column, table, schema or, with all three zero, the database.
type Grant struct {
	Principal                    int32
	Permission                   string
	SchemaID, ObjectID, ColumnID int32
	Deny                         bool
}

// The ids that every database gives these schemas and principals.
const (
	Public = 0
	DBO    = 1
	Sys    = 4
	// FirstFixedRole is db_owner; ids below it are given to users and their own roles.
	FirstFixedRole = 16384
)

func newCatalog(collation *sqltype.Collation) *Catalog {
	c := &Catalog{collation: collation, Recovery: "FULL"}
	c.Principals = []Principal{{ID: Public, Name: "public", Role: true}}
	for i, name := range []string{"dbo", "guest", "INFORMATION_SCHEMA", "sys"} {
		c.Schemas = append(c.Schemas, Schema{ID: int32(i + 1), Name: name})
		c.Principals = append(c.Principals, Principal{ID: int32(i + 1), Name: name, DefaultSchema: name})
	}
	c.Principals[DBO].MemberOf = []int32{FirstFixedRole}
	for offset, name := range []string{
		0: "db_owner", 1: "db_accessadmin", 2: "db_securityadmin", 3: "db_ddladmin", 5: "db_backupoperator",
		6: "db_datareader", 7: "db_datawriter", 8: "db_denydatareader", 9: "db_denydatawriter",
	} {
		if name != "" {
			c.Principals = append(c.Principals, Principal{ID: int32(FirstFixedRole + offset), Name: name, Role: true})
		}
	}
	return c
}

func (c *Catalog) clone() *Catalog {
	next := *c
	next.Schemas, next.Aliases = slices.Clone(c.Schemas), slices.Clone(c.Aliases)
	next.Principals, next.Grants = slices.Clone(c.Principals), slices.Clone(c.Grants)
	next.Functions, next.Policies = slices.Clone(c.Functions), slices.Clone(c.Policies)
	next.Sequences, next.PassedOver = slices.Clone(c.Sequences), slices.Clone(c.PassedOver)
	next.PartitionFunctions, next.PartitionSchemes = slices.Clone(c.PartitionFunctions), slices.Clone(c.PartitionSchemes)
	return &next
}

// named prefers an exact match, which spares folding every name.
func named[T any](c *Catalog, items []T, want string, name func(*T) string) *T {
	for i := range items {
		if name(&items[i]) == want {
			return &items[i]
		}
	}
	for i := range items {
		if SameName(c.collation, name(&items[i]), want) {
			return &items[i]
		}
	}
	return nil
}

// Schema returns the schema of that name, or nil.
func (c *Catalog) Schema(name string) *Schema {
	return named(c, c.Schemas, name, func(s *Schema) string { return s.Name })
}

// SchemaName returns the name of a schema, or "".
func (c *Catalog) SchemaName(id int32) string {
	for _, s := range c.Schemas {
		if s.ID == id {
			return s.Name
		}
	}
	return ""
}

// AddSchema creates a schema, unless it exists, and returns its id.
func (c *Catalog) AddSchema(name string) int32 {
	if s := c.Schema(name); s != nil {
		return s.ID
	}
	id := c.Schemas[len(c.Schemas)-1].ID + 1
	c.Schemas = append(c.Schemas, Schema{ID: id, Name: name})
	return id
}

// DropSchema removes a schema, which must be empty, and the permissions on it.
func (c *Catalog) DropSchema(name string) {
	if s := c.Schema(name); s != nil {
		id := s.ID
		c.Schemas = slices.DeleteFunc(c.Schemas, func(s Schema) bool { return s.ID == id })
		c.Grants = slices.DeleteFunc(c.Grants, func(g Grant) bool { return g.SchemaID == id })
	}
}

// Principal returns the user or role of that name, or nil.
func (c *Catalog) Principal(name string) *Principal {
	return named(c, c.Principals, name, func(p *Principal) string { return p.Name })
}

// AddPrincipal creates a user or role, unless its name is taken.
func (c *Catalog) AddPrincipal(p Principal) {
	if c.Principal(p.Name) != nil {
		return
	}
	for _, other := range c.Principals {
		if other.ID < FirstFixedRole {
			p.ID = max(p.ID, other.ID+1)
		}
	}
	c.Principals = append(c.Principals, p)
}

// AddRole creates a role, unless its name is taken.
func (c *Catalog) AddRole(name string) { c.AddPrincipal(Principal{Name: name, Role: true}) }

// DropPrincipal removes a user or role with its permissions.
func (c *Catalog) DropPrincipal(name string) {
	if p := c.Principal(name); p != nil {
		id := p.ID
		c.Principals = slices.DeleteFunc(c.Principals, func(p Principal) bool { return p.ID == id })
		c.Grants = slices.DeleteFunc(c.Grants, func(g Grant) bool { return g.Principal == id })
	}
}

// Alias returns the alias type of that name, or nil.
func (c *Catalog) Alias(schemaID int32, name string) *Alias {
	for i, a := range c.Aliases {
		if a.SchemaID == schemaID && SameName(c.collation, a.Name, name) {
			return &c.Aliases[i]
		}
	}
	return nil
}
