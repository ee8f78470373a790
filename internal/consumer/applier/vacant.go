package applier

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// checkVacant refuses to start in a table that has rows which replay did not write,
// because those that the source lacks would stay for ever. It allows them if the
// pipeline never loaded the table, since the topic then has only changes.
func (p *pass) checkVacant(ctx context.Context) error {
	for _, r := range p.replicas {
		loaded := r.Base != nil || r.Since.Loaded > 0
		if r.stored.Batch > 0 || r.clear || !loaded {
			continue
		}
		occupied, err := p.hasRows(ctx, r)
		if errors.Is(err, target.ErrShape) {
			continue // The first write gives a better error.
		}
		if err != nil {
			return err
		}
		if !occupied {
			continue
		}
		// Another replayer may have written those rows since the progress was read.
		stored, err := p.store.Progress(ctx, []target.Name{r.name})
		if err != nil {
			return err
		}
		if stored[0].Batch > 0 {
			return target.ErrConflict
		}
		return source.Errorf(ErrOptions, "table %q of the target has rows that replay has no record of, and any that the source lacks would stay; "+
			"replay %q with --rebuild to replace them, or choose another target or --target-schema", r.name, r.Name)
	}
	return nil
}

func (p *pass) hasRows(ctx context.Context, r *replica) (bool, error) {
	errFound := errors.New("found a row")
	table, err := p.shapes.of(r, r.KeyColumns, r.Columns, p.options.History)
	if err == nil {
		err = p.store.Scan(ctx, table, func(source.Row) error { return errFound })
	}
	switch {
	case errors.Is(err, errFound), errors.Is(err, target.ErrUnreadable):
		return true, nil
	case err == nil, errors.Is(err, target.ErrNoTable):
		return false, nil
	default:
		return false, fmt.Errorf("table %q: %w", r.Name, err)
	}
}
