package schemas

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
)

// idlePause keeps a thousand idle pipelines from asking the registry a hundred times a second.
const idlePause = 4 * time.Minute

// SideTopics are the heartbeat and transaction topics, whose schemas are patrolled too. A side.Topics implements it.
type SideTopics interface {
	// Records describes each as a table's record does its topic.
	Records() []offsets.Table
	// Verify checks their ids if they are suspect or not in use yet, and returns what then holds every table.
	Verify(ctx context.Context, suspect bool) (hold, err error)
}

// Patrol asks the registry about the schema ids of tables that have feeds, a few tables
// at each refresh. It does so in the background, as those tables need no registry to flow.
// Any other table's ids are verified as it gets its feed.
type Patrol struct {
	// Slowed, if set, reports whether the pipeline has slowed down for want of changes. A round then waits for idlePause.
	Slowed func() bool

	registrar Registrar
	side      SideTopics
	jobs      *job.Group
	warn      func(table, message string)

	// round is nil unless one is under way.
	round *job.Call[findings]
	// began is when the last one did.
	began time.Time
	// next is the place among the tables at which the next round begins.
	next int
}

type findings struct {
	// holds are by feed, as a table that has another by now has been verified since.
	holds       map[*feed.Feed]error
	sideSuspect bool
}

// NewPatrol takes a registry whose failures do not count against the pipeline's condition.
func NewPatrol(registry Registry, side SideTopics, jobs *job.Group, warn func(table, message string)) *Patrol {
	return &Patrol{registrar: NewRegistrar(registry), side: side, jobs: jobs, warn: warn}
}

// Verify returns a hold for each table whose ids the last round found to have lost their meaning, and starts the next.
func (p *Patrol) Verify(ctx context.Context, chosen []tables.Choice) (map[*tables.Table]error, error) {
	last := p.takeRound()
	sideHold, err := p.side.Verify(ctx, last.sideSuspect)
	if err != nil {
		return nil, err
	}
	holds := map[*tables.Table]error{}
	var flowing []*tables.Table
	for _, t := range tables.Of(chosen) {
		holds[t] = cmp.Or(sideHold, last.holds[t.Feed()])
		if holds[t] == nil && t.Feed() != nil {
			flowing = append(flowing, t)
		}
	}
	rests := p.Slowed != nil && p.Slowed() && time.Since(p.began) < idlePause
	if p.round == nil && len(flowing) > 0 && !rests {
		p.began = time.Now()
		p.startRound(ctx, flowing)
	}
	return holds, nil
}

func (p *Patrol) takeRound() findings {
	if p.round == nil || !p.round.Done() {
		return findings{}
	}
	found, err := p.round.Result()
	p.round = nil
	if err != nil {
		p.warn("", "cannot verify the schemas of flowing tables just now: "+err.Error())
	}
	return found
}

func (p *Patrol) startRound(ctx context.Context, flowing []*tables.Table) {
	// At the default interval, every table has its turn in about four minutes.
	const leastTables, mostRounds = 10, 50
	share := max(leastTables, len(flowing)/mostRounds+1)
	first := p.next % len(flowing)
	p.next = first + share

	feeds, records := make([]*feed.Feed, len(flowing)), make([]offsets.Table, len(flowing))
	for i, t := range slices.Concat(flowing[first:], flowing[:first]) {
		feeds[i], records[i] = t.Feed(), offsets.Table{Name: t.Name(), Topic: t.TopicName(), Schemas: t.Record().Schemas}
	}
	sides := p.side.Records()
	p.round = job.StartCall(ctx, p.jobs, func(ctx context.Context) (findings, error) {
		found := findings{holds: map[*feed.Feed]error{}}
		// One lost id is seldom alone, so after it the round takes in every table.
		for i := 0; i < len(records) && (i < share || len(found.holds) > 0); i++ {
			err := p.registrar.CheckIDs(ctx, &records[i])
			if errors.Is(err, schema.ErrNotFound) {
				found.holds[feeds[i]] = holdFor(&records[i], err)
			} else if err != nil {
				return found, err
			}
		}
		found.sideSuspect = slices.ContainsFunc(sides, func(side offsets.Table) bool {
			return errors.Is(p.registrar.CheckIDs(ctx, &side), schema.ErrNotFound)
		})
		return found, nil
	})
}
