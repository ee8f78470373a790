package replayer

import (
	"errors"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// verdict fails with ErrIncomplete unless each table in the target is the source's
// as the pipeline has published it.
func (p *pass) verdict() error {
	if err := p.shortfall(); err != nil {
		return err
	}
	tables := slices.Clone(p.waiting)
	for _, l := range p.lanes {
		tables = append(tables, l.Table.Table)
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

// flawOf says why a table's copy may not be whole, or returns "".
func (p *pass) flawOf(t *offsets.Table, leftOut bool) string {
	switch {
	case t.Deselected:
		return ""
	case t.Pass != nil && t.Pass.Overlapped:
		return "is not exact, as changes overlapped its load; run `ctcast snapshot` while nothing writes to it"
	case p.asOf():
		return "" // What has become of the table since does not matter.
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

// shortfall says if a held table has kept the others from their end.
func (p *pass) shortfall() error {
	_, last := lowest(p.lanes)
	if p.asOf() || last == nil || last.Hold == nil || last.Hold.Load || !p.unfinished() {
		return nil
	}
	return source.Errorf(ErrIncomplete, "the pipeline holds table %q at position %s, and the other tables wait there to stay consistent with it; "+
		"see `ctcast offsets show`, or name only the other tables", last.Name, last.Published)
}
