package sqltarget

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
)

// batch is one database transaction.
type batch struct {
	db *database
	tx Tx
	// abandon ends the transaction's own context, and with it any wait.
	abandon context.CancelFunc
	tables  map[target.Name]*storedTable
	// refused is the table, if any, that could not hold a value.
	refused *storedTable
}

func (d *database) Begin(ctx context.Context, from map[target.Name]target.Progress) (target.Tx, error) {
	// All replayers lock tables in the same order, which rules out a deadlock.
	names := slices.SortedFunc(maps.Keys(from), func(a, b target.Name) int { return strings.Compare(a.String(), b.String()) })
	ids, err := d.ids(names)
	if err != nil {
		return nil, err
	}
	if err := d.ensureMetadata(ctx); err != nil {
		return nil, err
	}
	b, err := d.begin(ctx)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		b.tables[name] = &storedTable{name: name, id: ids[i], from: from[name]}
		if err := b.claim(ctx, b.tables[name]); err != nil {
			return nil, errors.Join(fmt.Errorf("lock the progress of %q: %w", name, err), b.Rollback(ctx))
		}
	}
	return b, nil
}

func (d *database) begin(ctx context.Context) (*batch, error) {
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return nil, d.explain("connect to the target", err)
	}
	// The transaction outlives ctx, which may interrupt only this call.
	txCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abandon)()
	tx, err := conn.BeginTx(txCtx, nil)
	b := &batch{db: d, tx: Tx{Tx: tx, Conn: conn}, abandon: abandon, tables: map[target.Name]*storedTable{}}
	if err != nil {
		b.release()
		return nil, d.explain("begin a transaction", err)
	}
	return b, nil
}

// ensureMetadata creates the progress table and the load log. It uses a transaction of
// its own, so that the first batch of one pipeline does not keep another waiting.
func (d *database) ensureMetadata(ctx context.Context) error {
	if d.hasMetadata {
		return nil
	}
	b, err := d.begin(ctx)
	if err != nil {
		return err
	}
	for _, table := range []*target.Table{progressTable(), loadLogTable()} {
		if err := b.applyToMetadata(ctx, table, nil); err != nil {
			return errors.Join(err, b.Rollback(ctx))
		}
	}
	err = b.commit(ctx)
	d.hasMetadata = err == nil
	return err
}

func (b *batch) applyToMetadata(ctx context.Context, table *target.Table, changes []target.Change) error {
	if err := b.apply(ctx, &storedTable{name: table.Name, known: knownColumns{}}, table, changes); err != nil {
		return fmt.Errorf("%s: %w", table.Name, err)
	}
	return nil
}

func (b *batch) claimed(name target.Name) (*storedTable, error) {
	if table := b.tables[name]; table != nil {
		return table, nil
	}
	return nil, fmt.Errorf("table %q is not part of the batch", name)
}

func (b *batch) Commit(ctx context.Context, load target.Load) error {
	log := make([]target.Change, len(load.Tables))
	for i := range load.Tables {
		var err error
		log[i].Row, err = b.record(ctx, &load, &load.Tables[i])
		if err != nil {
			return fmt.Errorf("store the progress of %q: %w", load.Tables[i].Name, err)
		}
	}
	if err := b.applyToMetadata(ctx, loadLogTable(), log); err != nil {
		return err
	}
	return b.commit(ctx)
}

func (b *batch) commit(ctx context.Context) error {
	defer b.release()
	defer context.AfterFunc(ctx, b.abandon)()
	return b.db.explain("commit", b.tx.Commit())
}

func (b *batch) Rollback(ctx context.Context) error {
	err := b.rollback(ctx)
	if refused := b.refused; refused != nil && err == nil {
		b.refused = nil
		// This error is dropped: the user must see the refused value, and the next run tries again.
		_ = b.db.keepDefinition(ctx, refused)
	}
	return err
}

// keepDefinition creates the table and the columns that a failed batch would have
// created, because the remedy for a refused value is to alter one of those columns.
func (d *database) keepDefinition(ctx context.Context, failed *storedTable) (err error) {
	b, err := d.begin(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.rollback(ctx)) }()
	stored := &storedTable{name: failed.name, id: failed.id, from: failed.from}
	if err := b.claim(ctx, stored); err != nil {
		return err
	}
	for _, table := range failed.versions {
		if _, err := b.define(ctx, stored, table); err != nil {
			return err
		}
	}
	if err := b.recordShape(ctx, stored); err != nil {
		return err
	}
	return b.commit(ctx)
}

// rollback ignores a lost connection, since that ends the transaction too.
func (b *batch) rollback(ctx context.Context) error {
	defer b.release()
	defer context.AfterFunc(ctx, b.abandon)()
	err := b.tx.Rollback()
	if errors.Is(err, sql.ErrTxDone) || ctx.Err() != nil {
		return nil
	}
	err = b.db.explain("roll back", err)
	if errors.Is(err, target.ErrUnavailable) {
		return nil
	}
	return err
}

func (b *batch) release() {
	b.abandon()
	_ = b.tx.Conn.Close() // fails only if it is closed already
}

func (b *batch) exec(ctx context.Context, doing string, statements ...string) error {
	for _, statement := range statements {
		if _, err := b.tx.ExecContext(ctx, statement); err != nil {
			return b.db.explain(doing, err)
		}
	}
	return nil
}
