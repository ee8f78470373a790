package verify

import (
	"context"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// Names holds a renamed table whose first name another table has taken, because its
// topic's consumers may mean either of the two.
type Names struct{ Source source.Source }

func (n Names) verify(ctx context.Context, chosen []tables.Choice) (map[*tables.Table]error, error) {
	holds := map[*tables.Table]error{}
	for _, c := range chosen {
		err := n.Check(ctx, c.Table)
		if fault.ScopeOf(err) > fault.Table {
			return nil, err
		}
		holds[c.Table] = err
	}
	return holds, nil
}

// Check verifies one table. It costs nothing if that has its first name.
func (n Names) Check(ctx context.Context, t *tables.Table) error {
	if !t.MayHaveNamesake() {
		return nil
	}
	record, taken := t.Record(), t.Namesake() != nil
	if finder, ok := n.Source.(source.TableFinder); ok {
		schema, name := record.FirstParts()
		id, err := finder.TableID(ctx, schema, name)
		if err != nil {
			return err
		}
		taken = id != "" && id != t.Origin().ID
	}
	if !taken {
		return nil
	}
	return fault.Holdf("it is published as %q, and another table now has that name. To publish that table in topic %s, capture it and run %s; "+
		"to go on with this one, run %s", record.FirstName, record.Topic,
		fault.Command("offsets follow name", record.Name), fault.Command("offsets follow table", record.Name))
}
