package replayer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// warnOfHidden names each table of the target that still has values which the
// pipeline has since hidden. It looks once in a run, as replay writes no more of them.
func (p *pass) warnOfHidden(ctx context.Context) error {
	for _, l := range p.lanes {
		mode := modeOf(l.KeyColumns, p.History)
		exposed := l.onceExposed(mode)
		for _, name := range slices.Sorted(maps.Keys(exposed)) {
			warning := fmt.Sprintf("table %q of the target still has values of column %q, which the pipeline now hides; "+
				"replay %q with --rebuild to remove them, and for Delta Lake delete the table's folder first, as its earlier versions keep them",
				l.name, name, l.Name)
			if p.warned[warning] {
				continue
			}
			column := target.ColumnOf(l.Connector, source.Column{Name: name}, mode)
			found, err := p.store.HasValues(ctx, l.name, column.Name, exposed[name])
			if err != nil {
				return fmt.Errorf("table %q: %w", l.Name, err)
			}
			if found {
				p.Logger.Warn(warning)
			}
			p.warned[warning] = true
		}
	}
	return nil
}

// onceExposed returns the hidden columns that may have been replayed in the clear,
// each with the position before which that was, or "" for any.
func (l *lane) onceExposed(mode target.Mode) map[string]string {
	exposed := map[string]string{}
	for name := range l.Fields {
		// A target may take a namesake for the same column, which is written again.
		namesake := slices.ContainsFunc(l.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
		if l.Hides(name) && !namesake {
			exposed[name] = ""
		}
	}
	for name, generation := range l.Since.Hashed {
		// Hashes replace the latest rows, and only join those of a log or a history.
		if generation > 1 && mode != target.Latest {
			exposed[name] = consume.StartOf(generation)
		}
	}
	return exposed
}
