package tables

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/source"
)

// Catalog is the plan's view of the tables that the source captures.
type Catalog struct{ plan *Plan }

// Catalog returns that view.
func (p *Plan) Catalog() Catalog { return Catalog{p} }

// Survey is what Update found.
type Survey struct {
	// Added are the selected tables that had no record. They are Waiting.
	Added []*Table
	// Topicless are the selected tables that cannot be given a topic. They are Held.
	Topicless []Topicless
	// Hidden says, for each capture whose table the login cannot see, why.
	Hidden []error
	// Names and Warnings are as in a selection.Result.
	Names, Warnings []string
}

// Topicless is a table whose topic is taken or in dispute, or whose name is hidden.
type Topicless struct {
	Name, Schema, SourceID string
	Cause                  error
	// Hidden says that Name is only that of its capture.
	Hidden bool
	// Misconfigured says that the table's own settings name a topic that is taken.
	Misconfigured bool
}

// Update links each table to the source's listing and to its settings, follows
// renames, and adds the tables that are new.
func (c Catalog) Update(captured []source.Table) Survey {
	p := c.plan
	p.captured = captured
	known := slices.DeleteFunc(slices.Clone(p.tables), func(t *Table) bool { return t.record.Topicless() })
	var survey Survey
	var unknown []*Table
	var hiddenNames []string
	for _, origin := range link(known, captured) {
		if origin.Name == "" {
			name := origin.Captures[0].Name
			survey.addHidden(origin, p.selector.IsOpenEnded() && !p.selector.Excludes(name))
			hiddenNames = append(hiddenNames, name)
			continue
		}
		record := offsets.Table{Name: origin.String(), FirstSchema: origin.Schema, SourceID: origin.ID, Unstarted: true}
		unknown = append(unknown, &Table{plan: p, origin: origin, record: record})
	}
	survey.Names, survey.Warnings = c.applySettings(slices.Concat(known, unknown))
	survey.Warnings = append(survey.Warnings, p.selector.IdleExclusions(slices.Concat(survey.Names, hiddenNames))...)
	c.assignTopics(known, unknown, &survey)

	if len(p.tables) == 0 && p.opts.FromEarliest {
		c.rewindToEarliest(survey.Added)
	}
	for _, t := range survey.Added {
		p.tables = append(p.tables, t)
		t.Stream().waitAsNew()
	}
	c.listTopicless(survey.Topicless)
	return survey
}

func (s *Survey) addHidden(origin *source.Table, mayBeSelected bool) {
	capture := &origin.Captures[0]
	s.Hidden = append(s.Hidden, capture.Fault)
	if mayBeSelected {
		cause := fmt.Errorf("%w. If it is not to be published, name each table in --tables, or its capture %q in --exclude-tables", capture.Fault, capture.Name)
		s.Topicless = append(s.Topicless, Topicless{Name: capture.Name, SourceID: origin.ID, Cause: cause, Hidden: true})
	}
}

func (c Catalog) applySettings(tables []*Table) (names, warnings []string) {
	candidates := make([]selection.Table, len(tables))
	for i, t := range tables {
		candidates[i] = selection.Table{Record: &t.record, Origin: t.origin}
	}
	result := c.plan.selector.Match(candidates)
	for i, t := range tables {
		match := result.Matches[i]
		// A rename can bring a table under other entries while it is published.
		if t.stream.feed != nil && !slices.Equal(match.Settings.Entries, t.settings.Entries) {
			t.Stream().RenewFeed()
		}
		t.selected, t.settings = match.Selected, match.Settings
	}
	return result.Names, result.Warnings
}

// assignTopics sorts the selected ones of the unknown tables into Added and Topicless.
func (c Catalog) assignTopics(known, unknown []*Table, survey *Survey) {
	selector := c.plan.selector
	occupants := c.plan.occupantsBut(nil)
	for _, t := range unknown {
		if !t.selected {
			continue
		}
		refused := Topicless{Name: t.Name(), Schema: t.origin.Schema, SourceID: t.record.SourceID, Cause: t.settings.Conflict}
		if refused.Cause != nil {
			survey.Topicless = append(survey.Topicless, refused)
			continue
		}
		t.record.Topic = selector.Topic(t.origin, t.settings, "") // not an edit, as the table may not be added
		t.record.Share = selector.Share(&t.record, t.settings)
		clash := occupants.Clash(t.record.Topic, t.record.Share)
		hadName := func(other *Table) bool { return other.record.FirstName == t.Name() }
		keepsName := func(other *Table) bool { return hadName(other) && other.record.FollowsTable }
		switch {
		case clash == nil:
			t.occupy(occupants)
			survey.Added = append(survey.Added, t)
		case !selector.IsOpenEnded() && slices.ContainsFunc(known, keepsName):
			// In --tables, that name stands for the table that had it first.
		default:
			refused.Cause = fmt.Errorf("table %q and %s would share %s; give one of them another `%s` under table-settings%s",
				t.Name(), clash.With, clash.What, clash.Setting, clash.Alternative(t))
			// If it has taken a published table's name, the setting was written for that table, and is not to blame.
			refused.Misconfigured = t.settings.Topic != "" && !t.settings.TopicIsTemplate && !slices.ContainsFunc(known, hadName)
			survey.Topicless = append(survey.Topicless, refused)
		}
	}
}

// rewindToEarliest moves a new pipeline's watermark back to the start of its oldest table.
func (c Catalog) rewindToEarliest(tables []*Table) {
	for _, t := range tables {
		capture, err := t.Captures().StartingAt(source.Position{})
		if err == nil && !capture.Start.IsZero() && capture.Start.Before(c.plan.pipeline.Watermark) {
			pipeline := c.plan.edit()
			pipeline.Watermark, pipeline.Counts = capture.Start, nil
			c.plan.grouping++
		}
	}
}

// listTopicless keeps a Held record for each such table and no other, so that whatever
// shows held tables shows these too.
func (c Catalog) listTopicless(refused []Topicless) {
	p := c.plan
	obsolete := map[string]*Table{}
	for _, t := range p.tables {
		if t.record.Topicless() {
			obsolete[t.record.SourceID] = t
		}
	}
	for _, r := range refused {
		t := obsolete[r.SourceID]
		delete(obsolete, r.SourceID)
		if t == nil {
			t = &Table{plan: p, record: offsets.Table{SourceID: r.SourceID, Topic: offsets.NoTopic(r.SourceID), Unstarted: true}}
			p.tables = append(p.tables, t)
		}
		if t.Name() != r.Name {
			record := t.edit()
			record.Name, record.FirstSchema = r.Name, r.Schema
		}
		t.Stream().Hold(r.Cause)
	}
	for _, t := range obsolete {
		p.tables = slices.DeleteFunc(p.tables, func(other *Table) bool { return other == t })
		p.unflushed.Removed = append(p.unflushed.Removed, t)
	}
}

// MayStart returns the tables that a refresh may start, or move at a request that names their IDs.
func (c Catalog) MayStart(requested []string) (tables []*Table) {
	for _, t := range c.plan.tables {
		reloads := c.plan.opts.SnapshotOnGap && t.Stream().heldForGap()
		starts := t.selected && !t.record.Paused && (t.record.Unstarted || reloads)
		readable := t.origin != nil && t.origin.Captures[0].Fault == nil
		if readable && (starts || slices.Contains(requested, t.ID())) {
			tables = append(tables, t)
		}
	}
	return tables
}

// Successors returns the captures to which started tables are about to switch.
func (c Catalog) Successors() (captures []*source.Capture) {
	for _, t := range c.plan.tables {
		if t.origin == nil || t.record.Unstarted || !t.selected || t.record.Paused {
			continue
		}
		// ChooseCaptures says what is wrong with the others.
		wanted, err := t.Captures().Wanted()
		if err == nil && wanted.ID != t.record.Capture.ID && !wanted.Start.IsZero() {
			captures = append(captures, wanted)
		}
	}
	return captures
}
