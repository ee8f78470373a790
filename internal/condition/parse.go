package condition

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/spelling"
	"github.com/ctcast/ctcast/source"
)

var errTooLong = fmt.Errorf("the condition is over the limit of %d KiB; use ranges in place of long lists", maxBytes>>10)

// Parse reads a condition. Its errors name the place, and what to write there.
func Parse(text string) (*Condition, error) {
	if len(text) > maxBytes {
		return nil, errTooLong
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("the condition is not valid UTF-8; save or type it in that encoding")
	}
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{text: text, tokens: tokens}
	root, err := p.condition()
	if err != nil {
		return nil, err
	}
	if p.next().kind != endToken {
		return nil, p.explainRest()
	}
	// The standard form is stored, and must be readable again.
	if len(root.String()) > maxBytes {
		return nil, errTooLong
	}
	return &Condition{text: text, root: root}, nil
}

type parser struct {
	text string
	// tokens are those that are left, and so at least the end.
	tokens        []token
	depth, values int
	columns       []string
}

func (p *parser) next() token { return p.tokens[0] }

func (p *parser) take() token {
	taken := p.tokens[0]
	p.tokens = p.tokens[1:]
	return taken
}

// skip takes the next token if it is a symbol, and reports whether it was.
func (p *parser) skip(symbol string) bool {
	found := p.next().is(symbol)
	if found {
		p.take()
	}
	return found
}

func (p *parser) errorf(format string, args ...any) error {
	return errorAt(p.text, p.next().offset, format, args...)
}

// expected says what must come next, and suggests the keyword that the next word is most like.
func (p *parser) expected(what string, keywords ...string) error {
	if keyword, near := spelling.Meant(p.next().text, keywords); near && p.next().kind == nameToken {
		return p.errorf("expected %s; did you mean %s?", what, keyword)
	}
	return p.errorf("expected %s", what)
}

// explainRest refuses what follows a whole condition.
func (p *parser) explainRest() error {
	switch _, isComparison := mirrorOf(p.next()); {
	case p.next().is(")"):
		return p.errorf("this parenthesis closes none; remove it")
	case p.next().is(","):
		return p.errorf("write a number without commas, as in 1000.5, several values as in id IN (1, 2), and AND between tests")
	case isComparison:
		return p.errorf("comparisons cannot be chained; write each with its column, as in id > 1 AND id < 9")
	}
	return p.expected("AND, OR or the end", "AND", "OR")
}

func (p *parser) condition() (*node, error) { return p.joined(source.Or, p.term) }

func (p *parser) term() (*node, error) { return p.joined(source.And, p.factor) }

func (p *parser) joined(operator source.Operator, readOperand func() (*node, error)) (*node, error) {
	all := &node{operator: operator}
	for more := true; more; more = p.skip(string(operator)) {
		operand, err := readOperand()
		if err != nil {
			return nil, err
		}
		all.add(operand)
	}
	return all.simplest(), nil
}

func (p *parser) factor() (*node, error) {
	if !p.next().is("NOT") && !p.next().is("(") {
		return p.test()
	}
	if p.depth == maxDepth {
		return nil, p.errorf("parentheses and NOT may be nested at most %d deep", maxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()
	if p.take().is("NOT") {
		operand, err := p.factor()
		return negation(operand), err
	}
	inner, err := p.condition()
	if err != nil {
		return nil, err
	}
	return inner, p.require(")", "AND, OR or )", "AND", "OR")
}

func negation(operand *node) *node { return &node{operator: source.Not, operands: []*node{operand}} }

func (p *parser) require(symbol, what string, keywords ...string) error {
	if p.skip(symbol) {
		return nil
	}
	return p.expected(what, keywords...)
}

func (p *parser) test() (*node, error) {
	if p.next().isValue() {
		return p.mirroredComparison()
	}
	test := &node{}
	if err := p.column(test); err != nil {
		return nil, err
	}
	if p.skip("IS") {
		return p.nullTest(test)
	}
	if _, isComparison := mirrorOf(p.next()); isComparison {
		test.operator = source.Operator(p.take().text)
		return test, p.value(test)
	}
	if p.skip("NOT") {
		return negation(test), p.keywordTest(test)
	}
	return test, p.keywordTest(test)
}

// mirrorOf returns the comparison that means the same with its sides exchanged.
func mirrorOf(comparison token) (_ source.Operator, isComparison bool) {
	mirror, found := map[source.Operator]source.Operator{
		source.Equal: source.Equal, source.NotEqual: source.NotEqual,
		source.Less: source.Greater, source.LessOrEqual: source.GreaterOrEqual,
		source.Greater: source.Less, source.GreaterOrEqual: source.LessOrEqual,
	}[source.Operator(comparison.text)]
	return mirror, found && comparison.kind == symbolToken
}

func (p *parser) mirroredComparison() (*node, error) {
	mirror, isComparison := mirrorOf(p.tokens[1])
	if !isComparison {
		return nil, p.errorf("expected a column, not a value; list several values as in status IN ('open', 'held'), and quote a name as in [order date]")
	}
	test := &node{operator: mirror}
	if err := p.value(test); err != nil {
		return nil, err
	}
	p.take()
	return test, p.column(test)
}

func (p *parser) column(test *node) error {
	name := p.next()
	switch {
	case name.kind != nameToken:
		return p.errorf("expected a column, as in status = 'open'; a name that is also a keyword goes in brackets, as in [like]")
	case strings.EqualFold(name.text, "where") && (p.tokens[1].kind == nameToken || p.tokens[1].is("(")):
		return p.errorf("leave out the word WHERE")
	case p.tokens[1].is("("):
		return p.errorf("a condition has no functions; compare the column itself, as in created >= '2026-01-01'")
	}
	if !slices.Contains(p.columns, name.text) {
		p.columns = append(p.columns, name.text)
	}
	if len(p.columns) > maxColumns {
		return p.errorf("a condition may test at most %d columns", maxColumns)
	}
	test.column = p.take()
	return nil
}

func (p *parser) nullTest(test *node) (*node, error) {
	test.operator = source.IsNull
	if p.skip("NOT") {
		test = negation(test)
	}
	return test, p.require("NULL", "NULL or NOT NULL after IS; other values are compared with = and <>", "NULL", "NOT")
}

func (p *parser) keywordTest(test *node) error {
	switch {
	case p.skip("IN"):
		test.operator = source.In
		return p.list(test)
	case p.skip("BETWEEN"):
		test.operator = between
		if err := p.value(test); err != nil {
			return err
		}
		if err := p.require("AND", "AND, as in id BETWEEN 1 AND 9", "AND"); err != nil {
			return err
		}
		return p.value(test)
	case p.skip("LIKE"):
		test.operator = source.Like
		return p.pattern(test)
	case p.next().is("NULL"):
		return p.errorf("write %s or %s", example(test, " IS NULL"), example(test, " IS NOT NULL"))
	}
	what := fmt.Sprintf("=, <>, <, <=, >, >=, IN, BETWEEN, LIKE or IS after the column, as in %s", example(test, " = 1"))
	if p.next().kind == nameToken {
		what += " (a name with spaces goes in brackets, as in [order date])"
	}
	return p.expected(what, "IN", "BETWEEN", "LIKE", "IS", "NOT")
}

// example returns a test of a node's column, quoted for a message.
func example(test *node, rest string) string { return fmt.Sprintf("%.100q", test.column.String()+rest) }

func (p *parser) list(test *node) error {
	if err := p.require("(", "a list in parentheses, as in "+example(test, " IN (1, 2)")); err != nil {
		return err
	}
	for more := true; more; more = p.skip(",") {
		if err := p.value(test); err != nil {
			return err
		}
	}
	return p.require(")", "a comma or )")
}

func (p *parser) pattern(test *node) error {
	if p.next().kind != textToken {
		return p.errorf("expected a pattern in single quotes, as in %s", example(test, " LIKE 'A%'"))
	}
	if err := p.value(test); err != nil || !p.skip("ESCAPE") {
		return err
	}
	if p.next().kind != textToken || len(p.next().text) != 1 {
		return p.errorf("expected one ASCII character in single quotes, as in ESCAPE '!'")
	}
	return p.value(test)
}

func (p *parser) value(test *node) error {
	switch next := p.next(); {
	case next.is("NULL") && test.operator == source.NotEqual:
		return p.errorf("nothing is unequal to NULL; write %s", example(test, " IS NOT NULL"))
	case next.is("NULL"):
		return p.errorf("no comparison with NULL is true; write %s", example(test, " IS NULL"))
	case next.kind == nameToken && p.tokens[1].kind == textToken:
		return p.errorf("leave out this word, and write only %.100q", p.tokens[1])
	case next.kind == nameToken && (p.tokens[1].is("(") || beginsQueryOrClock(next.text)):
		return p.errorf("a condition has no functions or queries, as a row must match or not by its own values; write the value itself")
	case next.kind == nameToken:
		return p.errorf("expected a value, not a column; text goes in single quotes, as in %.100q", token{kind: textToken, text: next.text})
	case !next.isValue():
		return p.errorf("expected a value, such as 42, 'open' or '2026-03-01'")
	case p.values == maxValues:
		return p.errorf("a condition may have at most %d values; use ranges in place of long lists", maxValues)
	}
	p.values++
	test.values = append(test.values, p.take())
	return nil
}

func beginsQueryOrClock(word string) bool {
	return slices.Contains([]string{"SELECT", "CURRENT_TIMESTAMP", "CURRENT_DATE"}, strings.ToUpper(word))
}
