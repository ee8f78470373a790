package producer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// verifyNames holds each renamed table whose first name another table has taken,
// as its topic's consumers may mean either of the two.
func (s *session) verifyNames(ctx context.Context, chosen []choice) (mismatches, error) {
	found := mismatches{}
	for _, c := range chosen {
		err := s.checkName(ctx, c.table)
		if err != nil && !holdsTable(err) {
			return nil, err
		}
		found[c.table] = err
	}
	return found, nil
}

// checkName costs nothing for a table that has its first name.
func (s *session) checkName(ctx context.Context, t *table) error {
	if t.FirstName == "" || t.FollowsTable {
		return nil
	}
	taken := s.namesakeOf(t) != nil
	if finder, can := s.src.(source.TableFinder); can {
		schema, name := t.FirstParts()
		id, err := finder.TableID(ctx, schema, name)
		if err != nil {
			return err
		}
		taken = id != "" && id != t.origin.ID
	}
	if !taken {
		return nil
	}
	return holdf("it is published as %q, and another table now has that name. To publish that table in topic %s, capture it and run %s; "+
		"to go on with this one, run %s", t.FirstName, t.Topic, command("offsets follow name", t.Name), command("offsets follow table", t.Name))
}

// namesakeOf returns the other captured table that has a table's first name, if any.
func (s *session) namesakeOf(t *table) *source.Table {
	var namesake *source.Table
	for i := range s.captured {
		other := &s.captured[i]
		if other.ID == t.SourceID || !strings.EqualFold(other.String(), t.FirstName) {
			continue
		}
		if namesake == nil || other.String() == t.FirstName {
			namesake = other
		}
	}
	return namesake
}

// followEffect returns what settles whether a renamed table's topic goes with the
// table or with its first name.
func (s *session) followEffect(t *table, to string) (func(), error) {
	switch {
	case to != offsets.FollowName && to != offsets.FollowTable:
		return nil, fmt.Errorf("a topic follows the %s or the %s, not %q", offsets.FollowName, offsets.FollowTable, to)
	case t.FirstName == "":
		return func() {}, nil // the two are the same
	case to == offsets.FollowTable:
		return func() { t.FollowsTable = true }, nil
	case s.namesakeOf(t) == nil:
		return nil, errors.New("no other captured table has its first name; enable CDC for that one, and let the login read it")
	}
	return func() {
		s.followName(t, s.hiddenColumns())
		s.takeStock(s.captured)
	}, nil
}

// hiddenColumns are those of a table that its record has kept from its topic.
type hiddenColumns struct{ excluded, unlisted []string }

// hiddenColumns returns them by the source's id of each table.
func (s *session) hiddenColumns() map[string]hiddenColumns {
	hidden := map[string]hiddenColumns{}
	for _, t := range s.tables {
		if !t.Topicless() {
			hidden[t.SourceID] = hiddenColumns{excluded: slices.Concat(t.Excluded, t.Hashed), unlisted: t.Unlisted}
		}
	}
	return hidden
}

// followName gives a table's record back its first name, and the table that has it
// now. That one brings its hidden columns, as other settings may apply to it here.
func (s *session) followName(t *table, hidden map[string]hiddenColumns) {
	namesake := s.namesakeOf(t)
	if t.FirstName != "" {
		t.Name = t.FirstName
	}
	t.FirstName, t.FollowsTable, t.SourceID = "", false, ""
	if namesake == nil {
		return
	}
	// A table has one record. After a swap, the one that had it follows its own name.
	rival := slices.IndexFunc(s.tables, func(other *table) bool { return other.SourceID == namesake.ID && !other.Topicless() })
	t.SourceID, t.Capture, t.Definition = namesake.ID, offsets.Capture{}, nil
	t.Excluded, t.Unlisted = slices.Concat(t.Excluded, hidden[namesake.ID].excluded), slices.Concat(t.Unlisted, hidden[namesake.ID].unlisted)
	s.reload(t)
	if rival >= 0 {
		s.followName(s.tables[rival], hidden)
	}
}
