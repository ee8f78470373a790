package tsql

// DefineFunction is CREATE or ALTER FUNCTION, for an inline table-valued one. The parser makes
// sure that it is alone in its batch.
type DefineFunction struct {
	Name ObjectName
	// Create and Alter are both set by CREATE OR ALTER.
	Create, Alter bool
	Params        []Param
	SchemaBinding bool
	Body          *Query
}

// DefinePolicy is CREATE or ALTER SECURITY POLICY.
type DefinePolicy struct {
	Name       ObjectName
	Create     bool
	Predicates []PredicateChange
	// State and SchemaBinding are ON, OFF or empty.
	State, SchemaBinding string
}

// PredicateChange is ADD, ALTER or DROP FILTER PREDICATE.
type PredicateChange struct {
	Action string
	Table  ObjectName
	// Function and Args are empty for DROP.
	Function ObjectName
	Args     []Expr
}

func (*DefineFunction) statement() {}
func (*DefinePolicy) statement()   {}
