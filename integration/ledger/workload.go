package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

const rollback = "ROLLBACK"

// Workload writes random transactions. One seed gives one sequence of them. It
// is safe for concurrent use, and must be the only writer of its tables.
type Workload struct {
	db *sql.DB
	// large is the number of rows that a large transaction exceeds.
	large int64
	// sqlName is nil for the tables of Create, which take T-SQL.
	sqlName func(table string) string

	mu     sync.Mutex
	random *rand.Rand
	tables map[string]*table
	stamp  int64
	ledger Ledger
}

// Create makes the tables, empty and without CDC. Some transactions will change
// more than large rows, once Fill has provided them.
func Create(ctx context.Context, db *sql.DB, seed uint64, large int) (*Workload, error) {
	w := newWorkload(db, seed, large)
	for _, name := range Tables() {
		_, err := db.ExecContext(ctx, "CREATE TABLE "+name+
			" (id int NOT NULL PRIMARY KEY, slot bigint NOT NULL UNIQUE, stamp bigint NOT NULL, note nvarchar(40) NOT NULL)")
		if err != nil {
			return nil, fmt.Errorf("create %s: %w", name, err)
		}
	}
	return w, nil
}

func newWorkload(db *sql.DB, seed uint64, large int) *Workload {
	w := &Workload{db: db, large: int64(large), random: rand.New(rand.NewPCG(seed, 0)), tables: map[string]*table{}}
	for name, keys := range map[string]int64{Hot: 6, Warm: 40, Bulk: 75 * w.large} {
		w.tables[name] = &table{name: name, keys: keys, rows: map[int64]Row{}}
	}
	return w
}

// Ledger returns the transactions committed so far.
func (w *Workload) Ledger() Ledger {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.ledger)
}

// Fill inserts every missing key of every table, in one transaction.
func (w *Workload) Fill(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var statements []statement
	for _, name := range Tables() {
		t := w.tables[name]
		for from := int64(0); from < t.keys; from += maxInsertRows {
			statements = append(statements, t.insert(span{from, min(from+maxInsertRows, t.keys) - 1}, w.nextStamp()))
		}
	}
	return w.commit(ctx, statements)
}

// Assign sets a column that the ledger does not follow, as in "extra = id", in
// the rows with keys from first to last.
func (w *Workload) Assign(ctx context.Context, table, assignment string, first, last int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.commit(ctx, []statement{w.tables[table].rewrite(span{first, last}, w.nextStamp(), assignment, func(*Row) {})})
}

// Write runs n random transactions, of which about a tenth roll back.
func (w *Workload) Write(ctx context.Context, n int) error {
	for range n {
		if err := w.transact(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Start writes in the background, pausing between transactions, until stop is
// called. That returns the error, if any, which ended the writing early.
func (w *Workload) Start(ctx context.Context, pause time.Duration) (stop func() error) {
	stopped, result := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(result)
		for {
			select {
			case <-stopped:
				return
			case <-time.After(pause):
			}
			if err := w.transact(ctx); err != nil {
				result <- err
				return
			}
		}
	}()
	return sync.OnceValue(func() error {
		close(stopped)
		return <-result
	})
}

func (w *Workload) transact(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	statements := make([]statement, 1+w.random.IntN(5))
	for i := range statements {
		statements[i] = w.randomStatement()
	}
	if w.random.IntN(10) > 0 {
		return w.commit(ctx, statements)
	}
	for _, s := range slices.Backward(statements) {
		for _, step := range slices.Backward(s.steps) {
			w.tables[step.Table].apply(Step{Arrives: !step.Arrives, Row: step.Row})
		}
	}
	return w.send(ctx, statements, rollback)
}

func (w *Workload) randomStatement() statement {
	t, width := w.tables[Hot], 1+w.random.Int64N(3)
	switch dice := w.random.IntN(40); {
	case dice == 0:
		t, width = w.tables[Bulk], w.large+1+w.random.Int64N(2*w.large)
	case dice < 10:
		t, width = w.tables[Bulk], 1+w.random.Int64N(6)
	case dice < 20:
		t, width = w.tables[Warm], 1+w.random.Int64N(5)
	}
	first := w.random.Int64N(t.keys - width + 1)
	keys, stamp := span{first, first + width - 1}, w.nextStamp()
	switch dice := w.random.IntN(10); {
	case dice < 3:
		return t.insert(keys, stamp)
	case dice < 6:
		return t.update(keys, stamp)
	case dice < 8:
		return t.updateDeferred(keys, stamp)
	case dice < 9:
		return t.shiftKeys(keys, stamp)
	default:
		return t.remove(keys)
	}
}

func (w *Workload) nextStamp() int64 {
	w.stamp++
	return w.stamp
}

func (w *Workload) commit(ctx context.Context, statements []statement) error {
	if err := w.send(ctx, statements, "COMMIT"); err != nil {
		return err
	}
	var steps Transaction
	for _, s := range statements {
		steps = append(steps, s.steps...)
	}
	if len(steps) > 0 {
		w.ledger = append(w.ledger, steps)
	}
	return nil
}

func (w *Workload) send(ctx context.Context, statements []statement, ending string) error {
	if w.sqlName != nil {
		return w.sendRowByRow(ctx, statements, ending)
	}
	lines := []string{"SET XACT_ABORT ON", "BEGIN TRANSACTION"}
	for _, s := range statements {
		if s.text != "" {
			lines = append(lines, s.text)
		}
	}
	batch := strings.Join(append(lines, ending), ";\n")
	if _, err := w.db.ExecContext(ctx, batch); err != nil {
		return fmt.Errorf("the workload's transaction failed: %w\n%.1000s", err, batch)
	}
	return nil
}
