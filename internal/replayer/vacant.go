package replayer

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/source"
)

// checkVacant refuses to begin among rows that replay has no record of, as any that
// the source lacks would stay for good. A table that the pipeline never loaded needs them.
func (p *pass) checkVacant(ctx context.Context) error {
	for _, l := range p.lanes {
		loaded := l.Base != nil || l.Since.Loaded > 0
		if l.stored.Batch > 0 || l.clear || !loaded {
			continue
		}
		occupied, err := p.hasRows(ctx, l)
		if errors.Is(err, target.ErrShape) || err == nil && !occupied {
			continue // Writing says better what is wrong with its shape.
		}
		if err != nil {
			return err
		}
		stored, err := p.store.Progress(ctx, []target.Name{l.name})
		if err != nil {
			return err
		}
		if stored[0].Batch > 0 {
			return target.ErrConflict
		}
		return source.Errorf(ErrOptions, "table %q of the target has rows that replay has no record of, and any that the source lacks would stay; "+
			"replay %q with --rebuild to replace them, or choose another target or --target-schema", l.name, l.Name)
	}
	return nil
}

func (p *pass) hasRows(ctx context.Context, l *lane) (bool, error) {
	errFound := errors.New("found a row")
	table, err := p.shapes.of(l, l.KeyColumns, l.Columns, p.History)
	if err == nil {
		err = p.store.Scan(ctx, table, func(source.Row) error { return errFound })
	}
	switch {
	case errors.Is(err, errFound), errors.Is(err, target.ErrUnreadable):
		return true, nil
	case err == nil, errors.Is(err, target.ErrNoTable):
		return false, nil
	default:
		return false, fmt.Errorf("table %q: %w", l.Name, err)
	}
}
