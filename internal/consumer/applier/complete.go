package applier

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/cut"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// checkComplete fails with ErrIncomplete unless each table in the target equals the
// source's, as far as the pipeline has published it.
func (p *pass) checkComplete() error {
	if err := p.checkNotBlocked(); err != nil {
		return err
	}
	tables := slices.Clone(p.waiting)
	for _, r := range p.replicas {
		tables = append(tables, r.Table.Table)
	}
	var flaws []error
	for i := range tables {
		if flaw := p.flawOf(&tables[i], i < len(p.waiting)); flaw != "" {
			flaws = append(flaws, source.Errorf(ErrIncomplete, "table %q %s", tables[i].Name, flaw))
		}
	}
	const shown = 10
	if len(flaws) > shown {
		flaws = append(flaws[:shown], source.Errorf(ErrIncomplete, "and so on for %d more tables", len(flaws)-shown))
	}
	if len(flaws) > 0 {
		flaws = append(flaws, errors.New("see `ctcast offsets show`, or name only the other tables"))
	}
	return errors.Join(flaws...)
}

// flawOf says why a table's replica may be incomplete, or returns "".
func (p *pass) flawOf(t *offsets.Table, leftOut bool) string {
	switch {
	case t.Deselected:
		return ""
	case t.Pass != nil && t.Pass.Overlapped:
		return "is not exact, as changes overlapped its load; run `ctcast snapshot` while nothing writes to it"
	case p.options.asOf():
		return "" // What has become of the table since does not matter.
	case t.Paused:
		return "is paused, and may be out of date until `ctcast resume`"
	case t.Hold != nil && leftOut:
		return "was left out, as the pipeline holds it: " + t.Hold.Reason
	case leftOut:
		return "was left out, as the pipeline has yet to start it"
	case t.Hold != nil:
		return "may be out of date, as the pipeline holds it: " + t.Hold.Reason
	case t.Load != nil, t.Unstarted, t.Doubt == offsets.DoubtStale:
		return "may lack rows until the pipeline has finished loading it"
	}
	return ""
}

// checkNotBlocked fails with ErrIncomplete if a held or paused table has kept the others from
// reaching the ends of their topics.
func (p *pass) checkNotBlocked() error {
	_, last := cut.Lowest(p.tables)
	var cause string
	switch {
	case last == nil || p.options.asOf() || !p.unfinished():
		return nil
	case last.Paused:
		cause = fmt.Sprintf("table %q is paused", last.Name)
	case last.Hold != nil && !last.Hold.Load:
		cause = fmt.Sprintf("the pipeline holds table %q", last.Name)
	default:
		return nil
	}
	return source.Errorf(ErrIncomplete, "%s at position %s, and the other tables wait there to stay consistent with it; "+
		"see `ctcast offsets show`, or name only the other tables", cause, last.Published)
}
