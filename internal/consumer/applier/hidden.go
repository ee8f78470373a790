package applier

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// warnOfHidden names each table of the target that still has values which the
// pipeline has since hidden. It looks once in a run, as replay writes no more of them.
func (p *pass) warnOfHidden(ctx context.Context) error {
	for _, r := range p.replicas {
		mode := modeOf(r.KeyColumns, p.options.History)
		exposed := r.onceExposed(mode)
		for _, name := range slices.Sorted(maps.Keys(exposed)) {
			warning := fmt.Sprintf("table %q of the target still has values of column %q, which the pipeline now hides; "+
				"replay %q with --rebuild to remove them, and for Delta Lake delete the table's folder first, as its earlier versions keep them",
				r.name, name, r.Name)
			if p.journal.warned[warning] {
				continue
			}
			column := target.ColumnOf(r.Connector, source.Column{Name: name}, mode)
			found, err := p.store.HasValues(ctx, r.name, column.Name, exposed[name])
			if err != nil {
				return fmt.Errorf("table %q: %w", r.Name, err)
			}
			if found {
				p.options.Logger.Warn(warning)
			}
			p.journal.warned[warning] = true
		}
	}
	return nil
}

// onceExposed returns the hidden columns that may have been replayed in the clear.
// Each maps to the position before which rows are exposed, or to "" if all are.
func (r *replica) onceExposed(mode target.Mode) map[string]string {
	exposed := map[string]string{}
	for name := range r.Fields {
		// A target may ignore letter case, and then writes a published column in this one's place.
		overwritten := slices.ContainsFunc(r.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
		if r.Hides(name) && !overwritten {
			exposed[name] = ""
		}
	}
	for name, generation := range r.Since.Hashed {
		// In Latest mode the hashes overwrite the clear values. A log or a history keeps both.
		if generation > 1 && mode != target.Latest {
			exposed[name] = topicreader.StartOf(generation)
		}
	}
	return exposed
}
