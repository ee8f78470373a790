package tsql

// Merge is MERGE.
type Merge struct {
	Target  TableRef
	Source  TableSource
	On      Expr
	Clauses []MergeClause
}

// MergeMatch says which rows a [MergeClause] is for.
type MergeMatch int

// The ways in which a row of the source and one of the target can meet.
const (
	Matched MergeMatch = iota
	NotMatchedByTarget
	NotMatchedBySource
)

// MergeClause is WHEN ... THEN. With neither Set nor Insert it deletes.
type MergeClause struct {
	When MergeMatch
	// Condition is nil without AND.
	Condition Expr
	Set       []Assignment
	// Insert has no Table, and at most one row.
	Insert *Insert
}

func (*Merge) statement() {}
