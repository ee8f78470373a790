package tsql

import (
	"fmt"
	"slices"
)

// from parses an optional FROM clause.
func (p *parser) from() TableSource {
	if !p.accept("FROM") {
		return nil
	}
	source := p.joins()
	for p.accept(",") {
		source = &Join{Kind: CrossJoin, Left: source, Right: p.joins()}
	}
	return source
}

func (p *parser) joins() TableSource {
	source := p.tableSource()
	for {
		kind, ok := p.joinKind()
		if !ok {
			return source
		}
		join := &Join{Kind: kind, Left: source, Right: p.tableSource()}
		if kind == InnerJoin || kind == LeftJoin {
			p.expect("ON")
			join.On = p.condition()
		}
		source = join
	}
}

func (p *parser) joinKind() (JoinKind, bool) {
	switch {
	case p.acceptAny("JOIN", "INNER JOIN", "INNER LOOP JOIN") != "":
		return InnerJoin, true
	case p.acceptAny("LEFT JOIN", "LEFT OUTER JOIN", "LEFT LOOP JOIN", "LEFT OUTER LOOP JOIN") != "":
		return LeftJoin, true
	case p.accept("CROSS", "JOIN"):
		return CrossJoin, true
	case p.accept("CROSS", "APPLY"):
		return CrossApply, true
	case p.accept("OUTER", "APPLY"):
		return OuterApply, true
	}
	return 0, false
}

func (p *parser) tableSource() TableSource {
	switch {
	case p.accept("(", "VALUES"):
		rows := p.rows(p.value)
		p.expect(")")
		p.accept("AS")
		return &ValuesTable{Rows: rows, Alias: p.name(), Columns: enclosedList(p, p.name)}
	case p.at("("):
		query := enclosed(p, p.subquery)
		p.accept("AS")
		return &DerivedTable{Query: query, Alias: p.name(), Columns: p.optionalNames()}
	}
	name := p.tableName()
	if !p.at("(") || p.atBareHint() {
		return &TableRef{Name: name, Alias: p.tableAlias(), Hints: p.tableHints()}
	}
	if name.Schema == "" {
		name.Name = upperASCII(name.Name)
	}
	function := &TableFunction{Name: name, Args: p.arguments(), Alias: p.tableAlias()}
	if function.Alias != "" {
		function.Columns = p.optionalNames()
	}
	return function
}

func (p *parser) tableAlias() string {
	if p.accept("AS") || p.atName() {
		return p.name()
	}
	return ""
}

// rows parses what follows VALUES.
func (p *parser) rows(value func() Expr) [][]Expr {
	rows := list(p, func() []Expr { return enclosedList(p, value) })
	if slices.ContainsFunc(rows, func(row []Expr) bool { return len(row) != len(rows[0]) }) {
		p.fail(10709, "The number of columns for each row in a table value constructor must be the same.")
	}
	return rows
}

// atBareHint recognises the old form of a hint, without WITH.
func (p *parser) atBareHint() bool { return p.at("(") && p.peek().key == "NOLOCK" }

func (p *parser) tableHints() []string {
	if p.accept("(", "NOLOCK", ")") {
		return []string{"NOLOCK"}
	}
	if !p.accept("WITH") {
		return nil
	}
	hints := enclosedList(p, p.tableHint)
	isolations := countOf(hints, "NOLOCK", "READUNCOMMITTED", "READCOMMITTED", "READCOMMITTEDLOCK", "REPEATABLEREAD", "SERIALIZABLE", "HOLDLOCK")
	granularities := countOf(hints, "NOLOCK", "READUNCOMMITTED", "ROWLOCK", "PAGLOCK", "TABLOCK", "TABLOCKX")
	if isolations > 1 || granularities > 1 || readsDirty(hints) && countOf(hints, "UPDLOCK", "XLOCK") > 0 {
		p.fail(1047, "Conflicting locking hints specified.")
	}
	return hints
}

func (p *parser) tableHint() string {
	hint := p.acceptAny("NOLOCK", "READUNCOMMITTED", "READCOMMITTED", "READCOMMITTEDLOCK", "REPEATABLEREAD",
		"SERIALIZABLE", "HOLDLOCK", "ROWLOCK", "PAGLOCK", "TABLOCK", "TABLOCKX", "UPDLOCK", "XLOCK",
		"READPAST", "NOWAIT", "FORCESEEK", "FORCESCAN")
	if hint == "" {
		p.fail(321, fmt.Sprintf(`"%.128s" is not a recognized table hints option.`, p.near().text))
	}
	return hint
}

func readsDirty(hints []string) bool { return countOf(hints, "NOLOCK", "READUNCOMMITTED") > 0 }

// countOf counts the wanted words that are present.
func countOf(present []string, wanted ...string) int {
	n := 0
	for _, word := range wanted {
		if slices.Contains(present, word) {
			n++
		}
	}
	return n
}
