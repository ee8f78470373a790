package engine

import (
	"errors"
	"sync"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// parseCacheBytes bounds the text whose trees are kept.
const parseCacheBytes = 4 << 20

// parseCache remembers parsed batches, and forgets them all when it is full.
type parseCache struct {
	mu      sync.Mutex
	batches map[string]*tsql.Batch
	bytes   int
}

func (c *parseCache) parse(text string) (*tsql.Batch, error) {
	c.mu.Lock()
	parsed := c.batches[text]
	c.mu.Unlock()
	if parsed != nil {
		return parsed, nil
	}
	parsed, err := tsql.Parse(text)
	if err != nil {
		return nil, syntaxError(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes += len(text); c.batches == nil || c.bytes > parseCacheBytes {
		c.batches, c.bytes = map[string]*tsql.Batch{}, len(text)
	}
	c.batches[text] = parsed
	return parsed, nil
}

func syntaxError(err error) error {
	var syntax *tsql.Error
	if !errors.As(err, &syntax) {
		return err
	}
	converted := sqltype.Errorf(syntax.Number, "%s", syntax.Message).WithClass(15)
	converted.Line = syntax.Line
	return converted
}

// asSQLError returns the SQL Server error in err, or nil.
func asSQLError(err error) *sqltype.Error {
	var e *sqltype.Error
	if errors.As(err, &e) {
		return e
	}
	return nil
}

// errorNumber returns the number of a SQL Server error, and else zero.
func errorNumber(err error) int {
	if e := asSQLError(err); e != nil {
		return e.Number
	}
	return 0
}
