package source

// Declaration is a column of a table as JDBC's DatabaseMetaData.getColumns describes it.
// Debezium's formats can publish it.
type Declaration struct {
	Name string
	// JDBCType is one of java.sql.Types, or one of the driver's own. TypeName has no size.
	JDBCType int
	TypeName string
	// Length is the most characters, bytes or digits that a value has.
	Length   int
	Scale    int
	HasScale bool
	// Default is the database's text of the column's default, if the login may see it.
	Default                      string
	Nullable, Identity, Computed bool
	// KeyPart is its place, from 1, in the key that JDBC lists first. It is zero outside that key.
	KeyPart int
}

// Length returns the most characters or bytes that a text or binary value can have, as
// far as the type's name tells. A GUID counts as text.
func (c Column) Length() int {
	const guidCharacters = 36
	if c.Kind == UUID {
		return guidCharacters
	}
	return parseType(c.SQLType).size
}
