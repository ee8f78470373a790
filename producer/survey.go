package producer

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// survey is the result of comparing the source's tables with the pipeline's.
type survey struct {
	// added are selected tables that have no record yet.
	added []*table
	// topicless are selected tables that cannot be given a topic, as it is taken or
	// in dispute, or their name is hidden.
	topicless []topiclessTable
	// hidden says, for each capture whose table cannot be seen, why.
	hidden []error
	// names are all that a pattern may stand for, earlier names included.
	names []string
	// slips warn of settings that have no effect.
	slips []string
}

type topiclessTable struct {
	table *table
	cause error
	// successor says that it has taken the name, and so the settings, of a published table.
	successor bool
}

// survey links each known table to its origin, settings and selection.
func (p *pipeline) survey(known []*table, captured []source.Table) survey {
	var found survey
	var unknown []*table
	known = slices.DeleteFunc(slices.Clone(known), func(t *table) bool { return t.Topicless() })
	for _, origin := range link(known, captured) {
		if origin.Name == "" {
			found.addHidden(origin, p.cfg.selectsUnnamed())
			continue
		}
		unknown = append(unknown, &table{origin: origin, Table: offsets.Table{
			Name: origin.String(), FirstSchema: origin.Schema, SourceID: origin.ID, Unstarted: true,
		}})
	}
	found.names, found.slips = p.configure(slices.Concat(known, unknown))

	owners := map[string]string{
		kafka.CollisionKey(offsets.Topic(p.cfg.Name)):         "the pipeline's offsets",
		kafka.CollisionKey(offsets.RequestsTopic(p.cfg.Name)): "the pipeline's requests",
	}
	for _, t := range known {
		owners[kafka.CollisionKey(t.Topic)] = fmt.Sprintf("table %q", t.Name)
	}
	for _, t := range unknown {
		if !t.selected {
			continue
		}
		if t.settings.conflict != nil {
			found.topicless = append(found.topicless, topiclessTable{table: t, cause: t.settings.conflict})
			continue
		}
		t.Topic = p.topicFor(t)
		owner, taken := owners[kafka.CollisionKey(t.Topic)]
		nameIsKept := func(other *table) bool { return other.FollowsTable && other.FirstName == t.Name }
		if taken && !p.cfg.selectsUnnamed() && slices.ContainsFunc(known, nameIsKept) {
			continue // in --tables, that name stands for the table that had it first
		}
		if taken {
			successor := slices.ContainsFunc(known, func(other *table) bool { return other.FirstName == t.Name })
			found.topicless = append(found.topicless, topiclessTable{table: t, successor: successor, cause: fmt.Errorf(
				"table %q and %s would share topic %s; give one of them another `topic` under table-settings", t.Name, owner, t.Topic)})
			continue
		}
		owners[kafka.CollisionKey(t.Topic)] = fmt.Sprintf("table %q", t.Name)
		found.added = append(found.added, t)
	}
	return found
}

// addHidden takes a capture whose table the login cannot see. It goes by the capture's name.
func (found *survey) addHidden(origin *source.Table, maySelect bool) {
	capture := &origin.Captures[0]
	found.hidden = append(found.hidden, capture.Fault)
	if maySelect {
		found.topicless = append(found.topicless, topiclessTable{
			table: &table{origin: origin, Table: offsets.Table{Name: capture.Name, SourceID: origin.ID}},
			cause: fmt.Errorf("%w. If it is not to be published, name each table in --tables", capture.Fault),
		})
	}
}

// link follows a table through a rename, and else takes a table of the same
// name for its successor. It returns the origins that no table has.
func link(known []*table, captured []source.Table) []*source.Table {
	byID, byName := map[string]*source.Table{}, map[string]*source.Table{}
	for i := range captured {
		byID[captured[i].ID], byName[captured[i].String()] = &captured[i], &captured[i]
	}
	linked := map[*source.Table]bool{}
	for _, t := range known {
		t.origin = nil
		// In another history the id may have gone to another table.
		if origin := byID[t.SourceID]; origin != nil && !t.Lost && !linked[origin] {
			t.origin, linked[origin] = origin, true
			t.rename(origin)
		}
	}
	for _, t := range known {
		if origin := byName[t.Name]; t.origin == nil && origin != nil && !linked[origin] {
			t.origin, linked[origin] = origin, true
		}
	}
	// A table is often rebuilt by renaming it away and dropping it later.
	for _, t := range known {
		if origin := byName[t.FirstName]; t.origin == nil && origin != nil && !linked[origin] {
			t.origin, linked[origin] = origin, true
			t.Name, t.FirstName, t.FollowsTable = t.FirstName, "", false
		}
	}
	var rest []*source.Table
	for i := range captured {
		if !linked[&captured[i]] {
			rest = append(rest, &captured[i])
		}
	}
	return rest
}

func (t *table) rename(origin *source.Table) {
	if origin.Name == "" || origin.String() == t.Name {
		return
	}
	if t.FirstName == "" {
		t.FirstName = t.Name
	}
	t.Name = origin.String()
	if t.Name == t.FirstName {
		t.FirstName, t.FollowsTable = "", false
	}
}
