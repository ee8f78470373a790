package tsql

// Query is one SELECT, or several joined by UNION, with what orders the whole.
// It is also the SELECT statement.
type Query struct {
	// With holds the common table expressions of a SELECT statement, each named by its Alias.
	With []DerivedTable
	// Select is the first branch. When Unions is empty, its TOP applies after OrderBy.
	Select *Select
	// Unions holds the further branches, from left to right.
	Unions  []Union
	OrderBy []OrderItem
	Offset  Expr // nil without OFFSET
	Fetch   Expr // nil without FETCH
	// Options holds the hints of OPTION (...) in upper case, such as "MAXDOP 1".
	Options []string
}

// Union is a branch after UNION [ALL].
type Union struct {
	All    bool
	Select *Select
}

// Select is a single SELECT ... FROM ... WHERE ... GROUP BY ... HAVING.
type Select struct {
	Distinct bool
	Top      Expr // nil without TOP
	Items    []SelectItem
	From     TableSource // nil without FROM; a comma is a cross join
	Where    Expr
	GroupBy  []Expr
	Having   Expr
}

// SelectItem is an expression, a star, or an assignment to a variable. The
// items of one SELECT either all assign or none does.
type SelectItem struct {
	Expr     Expr // nil for a star
	Alias    string
	Star     bool
	Table    ObjectName // what stands before ".*"
	Variable string     // SELECT @v = Expr
}

// OrderItem is one sort key. An integer literal is a column's position.
type OrderItem struct {
	Expr Expr
	Desc bool
}

// TableSource is what FROM reads.
type TableSource interface{ tableSource() }

// TableRef is a table or view.
type TableRef struct {
	Name  ObjectName
	Alias string
	// Hints holds the table hints in upper case, such as "NOLOCK".
	Hints []string
}

// TableFunction is a call of a table-valued function. An unqualified name is in upper case.
type TableFunction struct {
	Name    ObjectName
	Args    []Expr
	Alias   string
	Columns []string
}

// DerivedTable is (query) AS alias [(columns)].
type DerivedTable struct {
	Query   *Query
	Alias   string
	Columns []string
}

// ValuesTable is (VALUES ...) AS alias (columns).
type ValuesTable struct {
	Rows    [][]Expr
	Alias   string
	Columns []string
}

// JoinKind is the kind of a [Join].
type JoinKind int

// The kinds of join.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	CrossJoin
	CrossApply
	OuterApply
)

// Join combines two sources. On is nil except for inner and left joins.
type Join struct {
	Kind        JoinKind
	Left, Right TableSource
	On          Expr
}

func (*TableRef) tableSource()      {}
func (*TableFunction) tableSource() {}
func (*DerivedTable) tableSource()  {}
func (*ValuesTable) tableSource()   {}
func (*Join) tableSource()          {}
