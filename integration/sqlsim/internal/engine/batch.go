package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// batch is one running batch: a request, or dynamic SQL within one.
type batch struct {
	session   *Session
	ctx       context.Context
	out       Output
	variables map[string]*variable
	// trying is set within TRY. caught is the error of the innermost running CATCH.
	trying        bool
	caught        *sqltype.Error
	nesting       int
	scopeIdentity sqltype.Value
	// temporaries holds the ids of the temporary tables that the batch has created.
	temporaries []int32
	origins     map[tsql.Statement]tsql.Origin
	// line is that of the running statement in the client's text, or zero before the first.
	line int
	// loops counts the WHILE statements that are running.
	loops int
	// raised is the latest error of RAISERROR, which does not end the batch.
	raised *sqltype.Error
	// result is set within a function, for its RETURN.
	result *variable
}

type variable struct {
	typ   sqltype.Type
	value sqltype.Value
}

// flow says where a batch goes after a statement.
type flow int

const (
	onward flow = iota
	breaking
	continuing
	returning
)

func (b *batch) variable(name string) (*variable, error) {
	if v := b.variables[strings.ToLower(name)]; v != nil {
		return v, nil
	}
	return nil, sqltype.Errorf(137, "Must declare the scalar variable \"%s\".", name).WithClass(15)
}

func (b *binder) declare(name string, typ tsql.TypeName) (*variable, error) {
	declared, err := b.declaredType(typ)
	if err != nil {
		return nil, err
	}
	key := strings.ToLower(name)
	if b.variables[key] != nil {
		return nil, sqltype.Errorf(134, "The variable name '%s' has already been declared. Variable names must be unique within a query batch or stored procedure.", name).WithClass(15)
	}
	b.variables[key] = &variable{typ: declared.Base}
	return b.variables[key], nil
}

// checkCancelled looks at the context once in a while, as the count of some work rises.
func (b *batch) checkCancelled(count int64) error {
	const every = 4096
	if count%every != 0 {
		return nil
	}
	return b.ctx.Err()
}

func (b *batch) runText(text string) error {
	parsed, err := b.session.engine.parsed.parse(text)
	if err != nil {
		return b.unlessPassedOver(nil, err)
	}
	b.origins = parsed.Origins
	if parsed.UsesAtTimeZone && b.session.engine.config.Before2016 {
		return sqltype.Errorf(102, "Incorrect syntax near 'AT'.").WithClass(15)
	}
	if _, err := mapAll(parsed.Variables, b.variable); err != nil {
		return err
	}
	if err := b.precompile(parsed.Statements); err != nil {
		return err
	}
	_, err = b.runAll(parsed.Statements)
	return err
}

func (b *batch) runAll(statements []tsql.Statement) (flow, error) {
	for _, s := range statements {
		if next, err := b.run(s); next != onward || err != nil {
			return next, err
		}
	}
	return onward, nil
}

// run runs a statement. It reports an error that ends only the statement, and returns any other.
func (b *batch) run(s tsql.Statement) (flow, error) {
	if err := b.ctx.Err(); err != nil {
		return onward, err
	}
	if b.session.options.noExec && !setsNoExec(s) {
		return onward, nil
	}
	b.reach(s)
	next, err := b.control(s)
	err = b.unlessPassedOver(s, err)
	failure := asSQLError(err)
	if failure == nil || b.trying || failure != b.raised && b.endsBatch(failure) {
		return next, err
	}
	return onward, b.report(failure)
}

func setsNoExec(s tsql.Statement) bool {
	set, ok := s.(*tsql.SetOption)
	return ok && slices.Contains(set.Names, "NOEXEC")
}

// reach notes the line of a statement. Dynamic SQL keeps the line of the statement that runs it.
func (b *batch) reach(s tsql.Statement) {
	if b.nesting == 0 {
		b.line = b.origins[s].Line
	}
}

// located returns a copy of an error with the line of the running statement.
func (b *batch) located(e *sqltype.Error) *sqltype.Error {
	c := *e
	c.Line = cmp.Or(b.line, e.Line)
	return &c
}

func (b *batch) control(s tsql.Statement) (flow, error) {
	switch s := s.(type) {
	case *tsql.Block:
		return b.runAll(s.Body)
	case *tsql.If:
		return b.runIf(s)
	case *tsql.While:
		return b.runWhile(s)
	case *tsql.TryCatch:
		return b.runTry(s)
	case *tsql.Break:
		return breaking, nil
	case *tsql.Continue:
		return continuing, nil
	case *tsql.Return:
		return returning, b.setResult(s.Value)
	}
	b.session.countStatement()
	err := b.execute(s)
	b.session.lastError = errorNumber(err)
	return onward, err
}

func (b *batch) test(e tsql.Expr) (result bool, err error) {
	err = b.read(func(bound *binder) error {
		c, err := bound.condition(e)
		if err == nil {
			result, err = holds([]condition{c})
		}
		return err
	})
	b.session.reportVisits()
	b.session.rowCount = 0
	return result, err
}

func (b *batch) runIf(s *tsql.If) (flow, error) {
	switch met, err := b.test(s.Condition); {
	case err != nil:
		return onward, err
	case met:
		return b.run(s.Then)
	case s.Else != nil:
		return b.run(s.Else)
	}
	return onward, nil
}

func (b *batch) runWhile(s *tsql.While) (flow, error) {
	b.loops++
	defer func() { b.loops-- }()
	for {
		if met, err := b.test(s.Condition); !met {
			return onward, err
		}
		switch next, err := b.run(s.Body); {
		case err != nil || next == returning:
			return next, err
		case next == breaking:
			return onward, nil
		}
	}
}

func (b *batch) runTry(s *tsql.TryCatch) (flow, error) {
	trying, caught := b.trying, b.caught
	b.trying = true
	next, err := b.runAll(s.Try)
	b.trying = trying
	failure := asSQLError(err)
	if failure == nil {
		return next, err
	}
	if t := &b.session.transaction; t.depth > 0 && b.endsTransaction(failure) {
		t.doomed = true
	}
	b.caught = failure
	defer func() { b.caught = caught }()
	return b.runAll(s.Catch)
}

// firstUserError is the lowest number that THROW takes.
const firstUserError = 50000

// endsTransaction tells the errors that roll everything back: deadlocks and failed conversions of text.
func (b *batch) endsTransaction(e *sqltype.Error) bool {
	return b.session.options.xactAbort && e.Class != 15 ||
		slices.Contains([]int{235, 241, 245, 295, 1205, 3930, 8114, 8169}, e.Number)
}

// endsBatch adds THROW and what SQL Server finds while compiling.
func (b *batch) endsBatch(e *sqltype.Error) bool {
	return b.endsTransaction(e) || e.Class == 15 || e.Number >= firstUserError || e == b.caught || isCompileError(e.Number) ||
		slices.Contains([]int{208, 911, 916, 2714, 4711, 8622, sqltype.UnsupportedNumber}, e.Number)
}

// report sends an error to the client.
func (b *batch) report(e *sqltype.Error) error {
	b.session.reportVisits()
	b.session.lastError, b.session.rowCount = e.Number, 0
	if b.session.transaction.depth > 0 && b.endsTransaction(e) {
		if err := b.rollback(""); err != nil {
			return err
		}
	}
	return b.out.Error(b.located(e))
}

// done ends a statement that has a row count.
func (b *batch) done(rows int64) error {
	b.session.reportVisits()
	b.session.rowCount = rows
	return b.out.Done(rows, !b.session.options.noCount)
}
