package tsql

// Expr is a scalar expression or a condition. The parser keeps the two apart:
// conditions ([*Comparison], [*Logical], [*Not], [*IsNull], [*Between], [*Like],
// [*In], [*Exists]) stand only in WHERE, ON, HAVING, WHEN, IF, WHILE, CHECK and
// the first argument of IIF, and nothing else stands there. Parentheses leave
// no node.
type Expr interface{ expr() }

// LiteralKind tells how to read [Literal.Text].
type LiteralKind int

// The kinds of literal.
const (
	NullLiteral    LiteralKind = iota // Text is empty
	IntegerLiteral                    // digits; may be too large for int, and is numeric then
	DecimalLiteral                    // digits with a point
	FloatLiteral                      // with an exponent
	MoneyLiteral                      // digits, without the $
	StringLiteral                     // 'text', unescaped
	UnicodeLiteral                    // N'text', unescaped
	BinaryLiteral                     // Text holds the decoded bytes
)

// Literal is a constant. Numbers have no sign: that is a [*Unary].
type Literal struct {
	Kind LiteralKind
	Text string
}

// ColumnRef is a column, with the table or alias before it if there is one.
type ColumnRef struct {
	Table ObjectName
	Name  string
}

// Variable is @name.
type Variable struct{ Name string }

// Default is the word DEFAULT in VALUES, SET or an argument list.
type Default struct{}

// Operator is an operator's spelling. != is stored as <>, !< as >=, !> as <=.
type Operator string

// The operators.
const (
	Add            Operator = "+"
	Subtract       Operator = "-"
	Multiply       Operator = "*"
	Divide         Operator = "/"
	Modulo         Operator = "%"
	BitAnd         Operator = "&"
	BitOr          Operator = "|"
	BitXor         Operator = "^"
	BitNot         Operator = "~"
	Equal          Operator = "="
	NotEqual       Operator = "<>"
	Less           Operator = "<"
	LessOrEqual    Operator = "<="
	Greater        Operator = ">"
	GreaterOrEqual Operator = ">="
	And            Operator = "AND"
	Or             Operator = "OR"
)

// Unary is +, - or ~ before an operand.
type Unary struct {
	Op      Operator
	Operand Expr
}

// Binary is arithmetic, concatenation or a bit operation.
type Binary struct {
	Op          Operator
	Left, Right Expr
}

// Call is a call of a scalar, aggregate or window function.
//
// An unqualified name is in upper case. @@ROWCOUNT and its kind are calls
// without arguments whose name keeps the @@; so are CURRENT_TIMESTAMP,
// CURRENT_USER, SESSION_USER, SYSTEM_USER and USER. The date part of DATEADD,
// DATEDIFF, DATEDIFF_BIG, DATEPART and DATENAME becomes a string literal with
// the part's full name in lower case. "x AT TIME ZONE z" is a call of
// [AtTimeZone]; "geography::Point(..)" is a call of "GEOGRAPHY::POINT"; the
// method call "x.ToString()" is a call of ".TOSTRING" with x first.
type Call struct {
	Name     ObjectName
	Args     []Expr
	Star     bool // COUNT(*)
	Distinct bool
	Over     *Window
}

// AtTimeZone is the function name under which AT TIME ZONE is stored.
const AtTimeZone = "AT TIME ZONE"

// Window is an OVER clause.
type Window struct {
	PartitionBy []Expr
	OrderBy     []OrderItem
}

// Cast is CAST, CONVERT, PARSE or their TRY_ forms.
type Cast struct {
	Operand Expr
	Type    TypeName
	Style   Expr // nil unless given to CONVERT
	Try     bool
	Parse   bool
}

// Collate is "operand COLLATE name".
type Collate struct {
	Operand   Expr
	Collation string
}

// Case is a CASE expression. With an Operand, each When is a value to compare
// it with; without, a condition.
type Case struct {
	Operand Expr
	Whens   []When
	Else    Expr
}

// When is one branch of a [Case].
type When struct{ When, Then Expr }

// Subquery is a query used as a value.
type Subquery struct{ Query *Query }

// Comparison compares two values.
type Comparison struct {
	Op          Operator
	Left, Right Expr
}

// Logical is AND or OR.
type Logical struct {
	Op          Operator
	Left, Right Expr
}

// Not negates a condition.
type Not struct{ Operand Expr }

// IsNull is IS [NOT] NULL.
type IsNull struct {
	Operand Expr
	Not     bool
}

// Between is [NOT] BETWEEN.
type Between struct {
	Operand, Low, High Expr
	Not                bool
}

// Like is [NOT] LIKE. Escape may be nil.
type Like struct {
	Operand, Pattern, Escape Expr
	Not                      bool
}

// In is [NOT] IN, with either a List or a Query.
type In struct {
	Operand Expr
	List    []Expr
	Query   *Query
	Not     bool
}

// Exists is EXISTS (query).
type Exists struct{ Query *Query }

func (*Literal) expr()    {}
func (*ColumnRef) expr()  {}
func (*Variable) expr()   {}
func (*Default) expr()    {}
func (*Unary) expr()      {}
func (*Binary) expr()     {}
func (*Call) expr()       {}
func (*Cast) expr()       {}
func (*Collate) expr()    {}
func (*Case) expr()       {}
func (*Subquery) expr()   {}
func (*Comparison) expr() {}
func (*Logical) expr()    {}
func (*Not) expr()        {}
func (*IsNull) expr()     {}
func (*Between) expr()    {}
func (*Like) expr()       {}
func (*In) expr()         {}
func (*Exists) expr()     {}
